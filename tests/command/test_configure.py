"""How a build chooses its CUDA and its GPU architectures, on machines made of stand-in programs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(trial LANGUAGES CXX)
include({ROOT}/cmake/cuda.cmake)
file(WRITE ${{PROJECT_BINARY_DIR}}/found "${{GRIDWRIGHT_HAS_CUDA}} ${{CMAKE_CUDA_ARCHITECTURES}}")
"""
NVCC = shutil.which("nvcc")


def configure(folder, programs, cuda="AUTO"):
    """What it found, or None if it failed, and all that it printed, on one line."""
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    environment = {k: v for k, v in os.environ.items() if k not in ("CUDACXX", "CUDAARCHS")}
    environment["PATH"] = f"{folder}:{environment['PATH']}"
    done = subprocess.run(
        ["cmake", "-S", folder, "-B", folder / "build", f"-DGRIDWRIGHT_CUDA={cuda}"],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    found = (folder / "build/found").read_text().split() if done.returncode == 0 else None
    return found, " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(("cuda", "expected"), [("AUTO", ["OFF"]), ("ON", None)])
def test_an_old_nvcc_is_named_with_the_least_version(tmp_path, cuda, expected):
    found, said = configure(tmp_path, {"nvcc": "echo release 12.0, V12.0.140"}, cuda)
    assert found == expected
    assert "nvcc 12.2 or later" in said
    assert "release 12.0" in said


def test_an_nvcc_that_refuses_the_host_compiler_is_left_out(tmp_path):
    script = '[ "$1" = --version ] && exec echo release 12.2\n'
    script += "echo error: unsupported GNU version >&2; exit 1"
    found, said = configure(tmp_path, {"nvcc": script})
    assert found == ["OFF"]
    assert "unsupported GNU version" in said


@pytest.mark.skipif(NVCC is None, reason="no nvcc")
@pytest.mark.parametrize(
    ("gpus", "expected"), [("3.5", "90"), ("3.5 8.0 8.0 8.6", "80;86"), ("9.5", "90")]
)
def test_it_builds_for_the_gpus_that_nvcc_knows(tmp_path, gpus, expected):
    found, said = configure(tmp_path, {"nvidia-smi": f"printf '%s\\n' {gpus}"})
    assert found == ["ON", expected]
    assert f"for the GPU architectures {expected}" in said
    assert ("compute capability 3.5" in said) == ("3.5" in gpus)
