"""The array libraries that each test runs on. One that is absent, or has no GPU, is a skip."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


class Library:
    """`put` sends a NumPy array there. `get` checks that a result is there, and fetches it."""

    def __init__(self, name):
        self.name, self.device = name.split("-")
        self.module = pytest.importorskip(self.name)
        if self.device == "gpu":
            from gridwright import _native

            if _native.gpu_count() == 0:
                pytest.skip("no GPU")

    def put(self, values):
        values = np.array(values, order="C")
        if self.name == "torch":
            return self.module.from_numpy(values).to("cuda" if self.device == "gpu" else "cpu")
        if self.name == "jax":
            with self.module.enable_x64(True):
                return self.module.device_put(values, self.module.devices(self.device)[0])
        return self.module.asarray(values)

    def get(self, result):
        if self.name == "torch":
            assert result.is_cuda == (self.device == "gpu")
            return result.cpu().numpy()
        if self.name == "jax":
            assert result.device.platform == self.device
        if self.name == "numpy":
            assert isinstance(result, (np.ndarray, np.generic))
        return result.get() if self.name == "cupy" else np.asarray(result)


ALL = ["numpy-cpu", "torch-cpu", "jax-cpu", "cupy-gpu", "torch-gpu", "jax-gpu"]


def library_fixture(names):
    return pytest.fixture(scope="session", params=names)(lambda request: Library(request.param))


every = library_fixture(ALL)
mutable = library_fixture([name for name in ALL if "jax" not in name])
on_gpu = library_fixture([name for name in ALL if "gpu" in name])
with_streams = library_fixture(["cupy-gpu", "torch-gpu"])
on_torch = library_fixture(["torch-cpu", "torch-gpu"])
on_jax = library_fixture(["jax-cpu", "jax-gpu"])
tracing = library_fixture(["torch-cpu", "jax-cpu", "torch-gpu", "jax-gpu"])
# Property tests try many shapes, and JAX would compile for each.
device = library_fixture(["numpy-cpu", "cupy-gpu"])


@pytest.fixture(scope="session", autouse=True)
def _fresh_stencil_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(7)
