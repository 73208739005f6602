"""Repeating a result runs the same physics, or refuses."""

import shutil
from pathlib import Path

import pytest

import chaoskit as ck
from chaoskit.results import provenance
from chaoskit.sweep.task import Task

SUBCLASS = """
import sympy as sp
import chaoskit as ck

class Lorenz(ck.Lorenz):
    @staticmethod
    def define():
        x = sp.Symbol("x")
        return ck.System.from_ode({x: -1 * x}, name="Lorenz")
"""


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("K * x**2 / 2", "K * x**4 / 2", "equations"),
        ("K: 4.0", "K: 5.0", "K was 4 and is now 5"),
        ('name="spring")', 'name="spring").with_params(K=6)', "K was 4 and is now 6"),
    ],
)
def test_a_changed_system_file_is_refused(cli, spring_file, old, new, cause):
    cli("simulate own/spring.py:spring --set x=1 --t-max 1 -o first.nc")
    cli("info first.nc --study again.toml")
    edit("own/spring.py", "import sympy", "# A comment changes nothing.\nimport sympy")
    cli("run again.toml")
    Path("again.nc").unlink()
    edit("own/spring.py", old, new)
    assert cause in cli("run again.toml", 2).stderr
    assert not Path("again.nc").exists()


def test_a_built_in_system_of_another_release_is_repeated_with_its_defaults(cli):
    shutil.copy(Path(__file__).parents[1] / "formats/v1.nc", "first.nc")
    cli("info first.nc --study again.toml")
    assert "from chaoskit 1.0.0" in cli("run again.toml").stderr
    edit("again.toml", "g = 9.81", "g = 9.8")
    assert "g was 9.8 and is now 9.81" in cli("run again.toml", 2).stderr


def test_a_changed_map_is_not_measured_as_the_original(cli):
    cli("flip-map --resolution 64 --t-max 2 -o map.nc")
    cli("dimension map.nc -o first.nc")
    cli("info first.nc --study again.toml")
    cli("flip-map --resolution 64 --t-max 3 -o map.nc --overwrite")
    assert "the map has changed" in cli("run again.toml", 2).stderr


def test_an_edited_subclass_of_a_built_in_system_is_noticed(cli):
    Path("own.py").write_text(SUBCLASS)
    line = "simulate own.py:Lorenz --set x=1 --t-max 1 -o first.nc"
    cli(line)
    cli("info first.nc --study again.toml")
    edit("own.py", "-1 * x", "-2 * x")
    assert "definition" in cli(line, 2).stderr
    assert "has changed" in cli("run again.toml", 2).stderr
    cli(f"{line} --overwrite")
    assert float(ck.load("first.nc").x[-1]) == pytest.approx(0.135335283)
    assert ck.Lorenz().variables == ["x", "y", "z"]


def test_a_command_does_not_pass_over_the_unfinished_work_of_another_version(cli, monkeypatch):
    def stop(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(provenance, "__version__", "1.0.0")
        patch.setattr(Task, "__call__", stop)
        cli("drift --t-max 1", 130)
    assert "only chaoskit 1.0.0" in cli("drift --t-max 1", 2).stderr


def test_a_resolution_that_cannot_fit_is_refused(cli):
    refusal = cli("flip-map --resolution 1000000000", 2).stderr
    assert "resolution" in refusal and not list(Path().iterdir())
