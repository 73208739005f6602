import ctypes
import os
import platform
import re

import numba
import numpy as np
import pytest

import chaoskit as ck
from chaoskit.cache import NUMBA_FLAGS
from chaoskit.codegen.emit import SIGNATURE
from chaoskit.codegen.kernel import Kernel, compile_source
from chaoskit.codegen.program import Program
from chaoskit.engine.methods.control import adaptive_step
from chaoskit.engine.records import signature_of
from chaoskit.expr.graph import apply, named
from tests.common import ROOT, python


def sine_and_cosine(angles):
    x = named("x")
    kernel = Kernel(
        {x: ("state", 0)}, {("rates", 0): apply("sin", x), ("rates", 1): apply("cos", x)}, {}, {}
    )
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, ctypes.c_int64)
    function = call(compile_source(kernel.source(len(angles))).address)
    out = np.empty((2, len(angles)))
    function(angles.ctypes.data, 0, 0, out.ctypes.data, 0, 0)
    return out


def worst_trigonometric_error():
    angles = np.random.default_rng(0).uniform(-1, 1, 8192) * np.geomspace(1e-3, 1e9, 8192)
    return np.abs(sine_and_cosine(angles) - [np.sin(angles), np.cos(angles)]).max()


def test_sine_and_cosine_are_right_up_to_a_billion_radians():
    assert worst_trigonometric_error() < 7e-16


def test_they_are_as_good_without_fused_multiply_add():
    code = "from tests.codegen.test_kernel import *; print(worst_trigonometric_error())"
    assert float(python(code, cwd=ROOT, env=os.environ | {"NUMBA_CPU_NAME": "generic"})) < 1e-15


def test_they_are_odd_and_even_to_the_last_bit():
    angles = np.random.default_rng(1).uniform(-50, 50, 8192)
    angles[:3] = 0, np.pi / 2, np.pi
    (sine, cosine), mirrored = sine_and_cosine(angles), sine_and_cosine(-angles)
    assert np.array_equal([-sine, cosine], mirrored)
    assert (sine[0], cosine[0]) == (0, 1)
    assert sine[2] == pytest.approx(np.sin(np.pi), rel=1e-6)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_the_hot_loops_are_vector_instructions():
    module = {}
    exec(Program(ck.DoublePendulum().model).kernels()[0]["rhs"].source(32), module)
    for function, signature in [
        (module["kernel"], SIGNATURE),
        (adaptive_step, signature_of(adaptive_step, 32)),
    ]:
        assembly = numba.cfunc(signature, **NUMBA_FLAGS)(function)._library.get_asm_str()
        packed, scalar = (
            len(re.findall(rf"(?:mul|div|fn?m\w+){kind}\s", assembly)) for kind in ("pd", "sd")
        )
        assert packed > 100
        assert scalar == 0


FLIPS = """
import sys, numba.core.event as event, chaoskit as ck
with event.install_recorder("numba:compile") as compiled:
    for system in (ck.DoublePendulum(), ck.CompoundPendulum()):
        starts = {"theta1": 2.0943951023931953, "theta2": [2.0943951023931953] * 8}
        print(f"{ck.flip_time(system, starts, 10, n_jobs=2).flip_time.values[0]:.6f}")
print(len(compiled.buffer) > 0, sorted({"sympy", "matplotlib", "zarr"} & set(sys.modules)))
"""


def test_the_cache_hits_serves_the_right_code_and_survives_damage(tmp_path):
    def run(folder):
        *flips, state = python(
            FLIPS, env=os.environ | {"CHAOSKIT_CACHE_DIR": str(folder)}
        ).splitlines()
        assert flips == ["6.890693", "1.628819"]
        return state, {
            file: file.stat().st_mtime_ns for file in tmp_path.rglob("*") if file.is_file()
        }

    cold, files = run(tmp_path)
    assert cold == "True ['sympy']"
    assert run(tmp_path) == run(tmp_path) == ("False []", files)
    for file in files:
        if file.suffix != ".nbi" or "kernel" in file.name:
            file.write_bytes(file.read_bytes()[:40])
    assert run(tmp_path)[0].startswith("True")
    (tmp_path / "file").touch()
    assert run(tmp_path / "file/unwritable")[0].startswith("True")
