"""Compiles a traced stencil for a device, and keeps the code in memory and on disk."""

import ctypes
import functools
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import _native, _nvrtc
from ._errors import CompileError

_INCLUDE = Path(__file__).parent / "_include"
# The trace fuses its own multiply-adds, and the compilers must add none.
_CPU_FLAGS = "-std=c++20 -O3 -shared -fPIC -fopenmp-simd -ffp-contract=off -fno-math-errno"
_CPU_FLAGS += " -fno-trapping-math -fvisibility-inlines-hidden -w -x c++"
_GPU_FLAGS = "--std=c++20 --fmad=false --device-as-default-execution-space --disable-warnings"


@functools.cache
def cpu_code(source: str) -> _native.StencilCode:
    command = [*shlex.split(os.environ.get("CXX") or "c++"), *_CPU_FLAGS.split()]

    def build(target: Path) -> None:
        words: list[str | Path] = [*command, "-I", _INCLUDE, "-o", target, "-"]
        try:
            done = subprocess.run(words, input=source, capture_output=True, text=True, check=False)
        except OSError as error:
            raise CompileError(
                f"stencil: cannot run {command[0]}: {error.strerror}; "
                "install a C++20 compiler, or name one in CXX"
            ) from None
        if done.returncode != 0:
            raise CompileError(f"stencil: {command[0]} failed:\n{done.stderr}")

    path = _cached(build, ".so", source, command, platform.machine(), platform.libc_ver())
    row = ctypes.cast(ctypes.CDLL(str(path)).gridwright_row, ctypes.c_void_p)
    return _native.cpu_code(row.value or 0)


@functools.cache
def gpu_code(source: str, kernel: str, device: int) -> _native.StencilCode:
    symbol, image = gpu_image(source, kernel, _native.compute_capability(device))
    return _native.gpu_code(device, image, symbol)


def gpu_image(source: str, kernel: str, architecture: int) -> tuple[str, bytes]:
    """The kernel's symbol and the machine code. This needs no GPU."""
    flags = [*_GPU_FLAGS.split(), f"--gpu-architecture=sm_{architecture}"]

    def build(target: Path) -> None:
        options = [os.fsencode(flag) for flag in (*flags, f"--include-path={_INCLUDE}")]
        target.write_bytes(b"\n".join(_nvrtc.compile_kernel(source, kernel, options)))

    path = _cached(build, ".gpu", source, kernel, flags, _nvrtc.version())
    symbol, _, image = path.read_bytes().partition(b"\n")
    return symbol.decode(), image


def _cached(build: Callable[[Path], None], suffix: str, *key: object) -> Path:
    """The file that `build` makes for this key. It appears whole, so processes may race for it."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gridwright"
    path = folder / (hashlib.sha256(repr((_headers_digest(), key)).encode()).hexdigest() + suffix)
    if not path.exists():
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                made = Path(scratch) / path.name
                build(made)
                with made.open("rb") as file:
                    os.fsync(file.fileno())
                made.replace(path)
        except OSError as error:
            raise CompileError(
                f"stencil: cannot write to {folder}: {error.strerror}; set XDG_CACHE_HOME"
            ) from None
    return path


@functools.cache
def _headers_digest() -> str:
    headers = sorted(path for path in _INCLUDE.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in headers)).hexdigest()
