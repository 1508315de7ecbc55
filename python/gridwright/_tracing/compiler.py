"""Compiles a traced stencil for a device, and keeps the code in memory and on disk."""

import contextlib
import ctypes
import functools
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

from .. import _native
from .._errors import CompileError
from . import nvrtc
from .code_cache import Entry

_INCLUDE = Path(__file__).parents[1] / "_include"
# The trace fuses its own multiply-adds, and the compilers must add none.
_CPU_FLAGS = "-std=c++20 -O3 -shared -fPIC -fopenmp-simd -ffp-contract=off -fno-math-errno"
_CPU_FLAGS += " -fno-trapping-math -fvisibility-inlines-hidden -w -x c++"
_GPU_FLAGS = "--std=c++20 --fmad=false --device-as-default-execution-space --disable-warnings"


@functools.cache
def cpu_code(source: str) -> _native.StencilCode:
    command = [*shlex.split(os.environ.get("CXX") or "c++"), *_CPU_FLAGS.split()]
    entry = _entry(".so", source, command, platform.machine(), platform.libc_ver())
    if entry.path and entry.read():
        with contextlib.suppress(OSError):  # Another machine's libraries, or a noexec mount.
            return _load(entry.path)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            made = Path(scratch, "stencil.so")
            _compile_for_cpu(command, source, made)
            entry.write(made.read_bytes())
            with contextlib.suppress(OSError):
                return _load(made)
            return _load(entry.path if entry.path and entry.read() else made)
    except OSError as error:
        raise CompileError(
            f"stencil: {error}; set TMPDIR to a folder in which code can be written and run"
        ) from None


def _compile_for_cpu(command: list[str], source: str, target: Path) -> None:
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


def _load(library: Path) -> _native.StencilCode:
    row = ctypes.cast(ctypes.CDLL(str(library)).gridwright_row, ctypes.c_void_p)
    return _native.cpu_code(row.value or 0)


@functools.cache
def gpu_code(source: str, kernel: str, device: int) -> _native.StencilCode:
    symbol, image = gpu_image(source, kernel, _native.compute_capability(device))
    return _native.gpu_code(device, image, symbol)


def gpu_image(source: str, kernel: str, architecture: int) -> tuple[str, bytes]:
    """The kernel's symbol and the machine code. This needs no GPU."""
    flags = [*_GPU_FLAGS.split(), f"--gpu-architecture=sm_{architecture}"]
    entry = _entry(".gpu", source, kernel, flags, nvrtc.version())
    code = entry.read()
    if code is None:
        options = [os.fsencode(flag) for flag in (*flags, f"--include-path={_INCLUDE}")]
        code = b"\n".join(nvrtc.compile_kernel(source, kernel, options))
        entry.write(code)
    symbol, _, image = code.partition(b"\n")
    return symbol.decode(), image


def _entry(suffix: str, *key: object) -> Entry:
    return Entry((_headers_digest(), key), suffix)


@functools.cache
def _headers_digest() -> str:
    headers = sorted(path for path in _INCLUDE.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in headers)).hexdigest()
