"""Compiled stencils on disk. Each attempt is a new process, which a damaged library would end."""

import os
import subprocess
import sys

SCRIPT = "import gridwright as gw; print(gw.stencil(lambda u: u[1])([1, 2]))"


def start(cache, **variables):
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache), **variables}
    return subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, stdout=subprocess.PIPE)


def works(process):
    return process.communicate()[0] == b"[2. 2.]\n"


def test_racing_processes_mend_a_library_that_is_cut_off(tmp_path):
    assert works(start(tmp_path, CXX="c++"))
    (library,) = tmp_path.glob("gridwright/*")
    library.write_bytes(library.read_bytes()[: library.stat().st_size // 3])
    racers = [start(tmp_path, CXX="c++") for _ in range(2)]
    assert list(map(works, racers)) == [True, True]
    assert works(start(tmp_path, CXX="c++", PATH=""))
    assert list(tmp_path.glob("gridwright/*")) == [library]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "a file").touch()
    assert works(start(tmp_path / "a file"))


def test_a_long_wait_says_what_it_is_for(tmp_path):
    (tmp_path / "slow").write_text('sleep 3.2; exec c++ "$@"')
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "CXX": f"sh '{tmp_path}/slow'"}
    words = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(words, env=environment, capture_output=True, check=True)
    assert b"compiling a stencil of 1 operations for the CPU" in done.stderr
