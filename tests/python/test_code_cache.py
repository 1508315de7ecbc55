"""Compiled stencils on disk. Each attempt is a new process, which a damaged library would end."""

import os
import subprocess
import sys

import gridwright as gw
import numpy as np
import pytest
from gridwright._tracing import compiler, decorator, nvrtc
from gridwright._tracing.code_cache import Entry

SCRIPT = "import gridwright as gw; print(gw.stencil(lambda u: u[1])([1, 2]))"
DAMAGES = {
    "cut off": lambda content: content[: len(content) // 3],
    "one byte short": lambda content: content[:-1],
    "empty": lambda content: b"",
    "zeroed": lambda content: content[:100] + bytes(len(content) - 132) + content[-32:],
    "foreign": lambda content: b"something else entirely, and longer than a digest",
}


def start(cache, **variables):
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache), **variables}
    return subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, stdout=subprocess.PIPE)


def works(process):
    return process.communicate()[0] == b"[2. 2.]\n"


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_absent(damage):
    entry, code = Entry(damage, ".so"), bytes(range(256))
    entry.write(code)
    assert entry.read() == code
    entry.path.write_bytes(DAMAGES[damage](entry.path.read_bytes()))
    assert entry.read() is None


def test_another_keys_entry_or_a_folder_is_absent():
    one, other = Entry("one", ".so"), Entry("other", ".so")
    one.write(b"code")
    one.path.rename(other.path)
    one.path.mkdir()
    one.write(b"code")
    assert one.read() is other.read() is None


def test_racing_processes_mend_a_library_that_is_cut_off(tmp_path):
    assert works(start(tmp_path, CXX="c++"))
    (library,) = tmp_path.glob("gridwright/*")
    library.write_bytes(DAMAGES["cut off"](library.read_bytes()))
    racers = [start(tmp_path, CXX="c++") for _ in range(2)]
    assert list(map(works, racers)) == [True, True]
    assert works(start(tmp_path, CXX="c++", PATH=""))
    assert list(tmp_path.glob("gridwright/*")) == [library]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "a file").touch()
    assert works(start(tmp_path / "a file"))


def test_gpu_code_that_is_cut_off_is_compiled_again(tmp_path, monkeypatch):
    try:
        nvrtc.version()
    except gw.CompileError:
        pytest.skip("no NVRTC")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    # Its reach is long, and its parameter beyond float32's range.
    single = np.dtype("f4")
    traced = decorator._trace(lambda u, k: u[40] * k, "fw", (), 1, single)[0]
    source = traced.for_gpu(2, [single], single)
    whole = compiler.gpu_image(*source, 90)
    (file,) = tmp_path.glob("gridwright/*")
    file.write_bytes(DAMAGES["cut off"](file.read_bytes()))
    assert compiler.gpu_image(*source, 90) == whole
