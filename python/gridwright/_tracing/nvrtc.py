"""Compiles CUDA C++ with NVRTC."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from cuda import pathfinder

from .._errors import CompileError

# The headers that the stencil kernel includes and NVRTC lacks. The prelude replaces them all.
_HEADERS = (b"cmath", b"cstddef", b"cstdint", b"cstring", b"type_traits", b"cuda_pipeline.h")


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    except pathfinder.DynamicLibNotFoundError as error:
        raise CompileError(
            "stencil: NVRTC was not found; install the CUDA toolkit, or nvidia-cuda-nvrtc with pip"
        ) from error
    library.nvrtcGetErrorString.restype = ctypes.c_char_p
    return library


def _call(name: str, *arguments: Any) -> None:
    if code := getattr(_library(), name)(*arguments):
        raise CompileError(f"stencil: {name}: {_library().nvrtcGetErrorString(code).decode()}")


def _fetch(name: str, program: ctypes.c_void_p) -> bytes:
    size = ctypes.c_size_t()
    _call(name + "Size", program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    _call(name, program, buffer)
    return buffer.raw


def _strings(items: Sequence[bytes]) -> Any:
    return (ctypes.c_char_p * len(items))(*items)


def version() -> str:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
    return f"{major.value}.{minor.value}"


def compile_kernel(source: str, kernel: str, options: Sequence[bytes]) -> tuple[bytes, bytes]:
    """The symbol of the kernel that is named in C++, and the machine code."""
    program, symbol = ctypes.c_void_p(), ctypes.c_char_p()
    headers = _strings([b'#include "nvrtc_prelude.cuh"'] * len(_HEADERS)), _strings(_HEADERS)
    _call(
        "nvrtcCreateProgram",
        ctypes.byref(program),
        source.encode(),
        b"stencil.cu",
        len(_HEADERS),
        *headers,
    )
    try:
        _call("nvrtcAddNameExpression", program, kernel.encode())
        try:
            _call("nvrtcCompileProgram", program, len(options), _strings(options))
        except CompileError as error:
            log = _fetch("nvrtcGetProgramLog", program).rstrip(b"\0").decode(errors="replace")
            raise CompileError(f"{error}\n{log}") from None
        _call("nvrtcGetLoweredName", program, kernel.encode(), ctypes.byref(symbol))
        return symbol.value or b"", _fetch("nvrtcGetCUBIN", program)
    finally:
        _call("nvrtcDestroyProgram", ctypes.byref(program))
