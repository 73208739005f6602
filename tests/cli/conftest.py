import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from chaoskit.cli import main

SPRING = """
import sympy as sp
import chaoskit as ck

x, v, K = sp.symbols("x v K")
spring = ck.System.from_lagrangian(v**2 / 2 - K * x**2 / 2, {x: v}, params={K: 4.0}, name="spring")

def stiff():
    return spring.with_params(K=9.0)
"""


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and insist on its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        outcome = CliRunner().invoke(main, shlex.split(line), prog_name="chaoskit")
        assert outcome.exit_code == code, outcome.output
        if code:
            assert len(outcome.stderr.splitlines()) == 1, outcome.stderr
        return outcome

    return run


@pytest.fixture
def spring_file(cli):
    Path("own").mkdir()
    Path("own/spring.py").write_text(SPRING)
