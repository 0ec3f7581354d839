import os
from pathlib import Path

import pytest
from hypothesis import settings

# Idle OpenMP threads spin, which starves the other worker of pytest-xdist on two cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# Seeded and quick. No deadline, because the first example may compile a kernel.
settings.register_profile("fastbg", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("fastbg")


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
