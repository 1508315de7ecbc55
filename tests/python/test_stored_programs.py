"""format-2/ holds programs that JAX 0.10 and PyTorch 2.13 exported, with our calls and a formula.

Each takes two periodic steps of u + rate * (u[1] - u), and then the periodic Laplacian.
"""

import importlib
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "format-2"
START, RATE, RESULT = [0.0, 8, 0, 0], 0.5, [-4, 0, 4, 0]


def test_jaxs_runs():
    jax = pytest.importorskip("jax")
    pytest.importorskip("flatbuffers")
    importlib.import_module("gridwright.jax")
    program = jax.export.deserialize(bytearray((STORED / "exported.jax").read_bytes()))
    with jax.default_device(jax.devices("cpu")[0]):
        found = program.call(jax.numpy.array(START, "float32"), jax.numpy.float32(RATE))
    assert found.tolist() == RESULT


def test_torchs_runs():
    torch = pytest.importorskip("torch", minversion="2.13")
    importlib.import_module("gridwright.torch")
    program = torch.export.load(STORED / "exported.pt2").module()
    assert program(torch.tensor(START), torch.tensor(RATE)).tolist() == RESULT
