"""Runs the built command as a user would. GRIDWRIGHT names it; the default is build/bin's.

GRIDWRIGHT_DATA names the folder of real scans. The tests that need them skip without it.
"""

import contextlib
import csv
import os
import resource
import subprocess
import tempfile
import time
import types
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
COMMAND = os.path.abspath(os.environ.get("GRIDWRIGHT", ROOT / "build/bin/gridwright"))
DATA = Path(os.environ.get("GRIDWRIGHT_DATA", "")).absolute()

CASE = """
[grid]
shape = [24, 35]
length = [30.0, 35.0]
boundary = "no-flux"
[model]
mobility = 5.0
kappa = 2.0
barrier = 5.0
wells = [0.3, 0.7]
[start]
mean = 0.5
noise = 0.05
seed = 7
[time]
end = 20.0
[output]
times = [0.1, 3, 10]
"""

MODEL = """
[grid]
shape = [12, 14]
length = [12.0, 14.0]
boundary = ["no-flux", "periodic"]
[model]
energy = "5 * (c - 0.3)^2 * (0.7 - c)^2 + (eta - c)^2 / 50"
[fields.c]
conserved = true
kappa = 0.5
mobility = "20 * c * (1 - c)"
mean = 0.5
noise = 0.05
[fields.eta]
kappa = 0.2
start = "0.1 * sin(x) * cos(y)"
[walls.y_low]
energy = "0.01 * c"
values.eta = 0.2
[time]
end = 8.0
[output]
times = [1, 3]
"""


def limit_open_files():
    """As `ulimit -n 1024` does."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


class Run:
    """A case file and its output folder."""

    command, text, first_field, flags = "cahn-hilliard", CASE, "concentration", ()

    def __init__(self, home, device, name="out"):
        self.home, self.device = home, device
        self.case, self.out = home / "case.toml", home / name
        if not self.case.exists():
            self.case.write_text(self.text)

    def beside(self, name):
        return type(self)(self.home, self.device, name)

    def words(self, *settings, resume=False):
        words = [COMMAND, self.command, self.case, "--out", self.out, "--device", self.device]
        for setting in settings:
            words += ["--set", setting]
        return [*words, *self.flags] + ["--resume"] * resume

    def attempt(self, *settings, resume=False, **options):
        words = self.words(*settings, resume=resume)
        return subprocess.run(words, capture_output=True, text=True, check=False, **options)

    def solve(self, *settings, resume=False, **options):
        done = self.attempt(*settings, resume=resume, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refusal(self, *settings, resume=False, **options):
        done = self.attempt(*settings, resume=resume, **options)
        assert done.returncode == 1, done.stderr
        assert done.stderr.count("\n") == 1
        return done.stderr

    def fields(self, name=None):
        with h5py.File(self.out / "fields.h5") as file:
            return file["time"][:], file[name or self.first_field][:]

    def energies(self):
        return np.loadtxt(self.out / "free_energy.csv", delimiter=",", skiprows=1, ndmin=2)

    def contents(self):
        return {path: path.read_bytes() for path in self.out.rglob("*") if path.is_file()}

    def assert_same_as(self, other):
        for mine, theirs in zip(self.fields(), other.fields(), strict=True):
            np.testing.assert_array_equal(mine, theirs)
        np.testing.assert_array_equal(self.energies(), other.energies())


class ModelRun(Run):
    command, text, first_field = "phase-field", MODEL, "c"


class Volumes:
    """The subcommands that read volumes, run in a folder of their own."""

    def __init__(self, device):
        self.device = device

    def attempt(self, *words, **options):
        words = [COMMAND, *map(str, words), "--device", self.device]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run(words, text=True, check=False, timeout=120, **options)

    def table(self, *words, **options):
        """The rows under the header. `header` and `notes` keep the rest."""
        done = self.attempt(*words, **options)
        assert done.returncode == 0, done.stderr
        assert f"on {self.device.upper()}" in done.stderr
        self.notes = done.stderr
        self.header, *rows = csv.reader(done.stdout.splitlines())
        return rows

    def refusal(self, *words, **options):
        done = self.attempt(*words, **options)
        assert done.returncode in (1, 2), done.stderr
        assert done.stderr.count("\n") == 1
        assert not done.stdout
        return done.stderr

    def assert_read_as(self, truth, *words, **options):
        """Gives each voxel a label of its own, so that the sums are the values in their places.

        The words are files that hold `truth`, and options.
        """
        labels = np.arange(truth.size).reshape(truth.shape)
        np.save("places.npy", labels)
        if "--crop" in words:
            box = words[words.index("--crop") + 1].split(",")
            box = tuple(slice(*(int(end) if end else None for end in r.split(":"))) for r in box)
            labels, truth = labels[box], truth[box]
        rows = self.table("label-sums", "places.npy", *words, "--background", "none", **options)
        assert [int(row[0]) for row in rows] == labels.ravel().tolist()
        assert len(self.header) > 2
        number = float if truth.dtype.kind == "f" else int
        for column, name in list(enumerate(self.header))[2:]:
            assert [number(row[column]) for row in rows] == truth.ravel().tolist(), name


@contextlib.contextmanager
def held_up(words, file_system, name, **settings):
    """Runs a command until it first makes or renames `name`, and lets it go on after the block.

    Gives its result, which has `returncode` and `stderr` once the block has ended.
    """
    result = types.SimpleNamespace()
    with tempfile.TemporaryDirectory() as folder:
        sign = Path(folder, "waiting")
        env = file_system(WAIT_AT=name, WAIT_SIGN=sign, **settings)
        process = subprocess.Popen(
            words, env=env, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        try:
            while not sign.exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.005)
            yield result
        finally:
            sign.unlink(missing_ok=True)
            result.stderr = process.communicate()[1]
            result.returncode = process.returncode


@pytest.fixture(scope="session")
def gridwright():
    return lambda *words: subprocess.run(
        [COMMAND, *words], capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="session")
def has_gpu(gridwright):
    return gridwright("bench", "--list", "--device", "gpu").returncode == 0


@pytest.fixture(scope="session")
def file_system(tmp_path_factory):
    """Gives an environment in which file_system.c has the settings that are passed."""
    library = tmp_path_factory.mktemp("shim") / "file_system.so"
    source = Path(__file__).with_name("file_system.c")
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    checks = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    loaded = os.environ | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": checks}
    return lambda **settings: loaded | {key: str(value) for key, value in settings.items()}


@pytest.fixture
def examples():
    return ROOT / "examples"


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path, "cpu")


@pytest.fixture(params=["cpu", "gpu"])
def run_anywhere(request, tmp_path, has_gpu):
    if request.param == "gpu" and not has_gpu:
        pytest.skip("no GPU")
    return Run(tmp_path, request.param)


@pytest.fixture
def model(tmp_path):
    return ModelRun(tmp_path, "cpu")


@pytest.fixture(params=["cpu", "gpu"])
def model_anywhere(request, tmp_path, has_gpu):
    if request.param == "gpu" and not has_gpu:
        pytest.skip("no GPU")
    return ModelRun(tmp_path, request.param)


@pytest.fixture
def volumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Volumes("cpu")


@pytest.fixture(params=["cpu", "gpu"])
def volumes_anywhere(request, volumes, has_gpu):
    if request.param == "gpu" and not has_gpu:
        pytest.skip("no GPU")
    return Volumes(request.param)


@pytest.fixture
def scans():
    if not (DATA / "berea_segmented.tif").exists():
        pytest.skip(f"no scans in {DATA}")
    return DATA
