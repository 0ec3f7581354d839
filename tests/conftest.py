import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Idle OpenMP threads spin, which starves the other worker of pytest-xdist on two cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# Seeded and quick. No deadline, because the first example may compile a kernel.
settings.register_profile("fastbg", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("fastbg")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "footage" in item.fixturenames:
            item.add_marker("slow")


def pytest_collection_finish():
    gc.set_threshold(50_000)  # or compiling has all the tests' objects searched again and again


@pytest.fixture(autouse=True)
def share_of_the_cores(request):
    """A kernel's second thread would wait for the core that another worker holds."""
    from numba import config, set_num_threads

    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    alone = request.node.get_closest_marker("threads")
    set_num_threads(max(config.NUMBA_NUM_THREADS // (1 if alone else workers), 1))


@pytest.fixture(scope="session")
def footage():
    """The folder of real video, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the footage in ../shared/data")
    return folder


@pytest.fixture
def one_blas_thread():
    """For twins that make many small LAPACK calls, on which BLAS's threads only spin."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield
