"""fastbg inside another program. Each case has a process of its own."""

import json
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from threadpoolctl import threadpool_info, threadpool_limits

import fastbg
from fastbg._core.jit import kernel_threads, thread_count
from fastbg._core.threads import thread_limit
from tests import host
from tests.host import ROOT, python

pytestmark = pytest.mark.threads

FLAT = np.zeros((3, 4, 5), np.uint8)


@pytest.fixture(
    scope="module", params=[pytest.param("workqueue", marks=pytest.mark.slow), "omp", "tbb"]
)
def report(request):
    layer = {"NUMBA_THREADING_LAYER": request.param}
    run = python("-m", "tests.host", **layer)
    if "No threading layer could be loaded" in run.stderr:
        pytest.skip(f"Numba has no {request.param} here")
    assert run.returncode == 0, run.stderr
    # The library prints nothing, though Numba's tbb layer remarks on a fork among threads.
    (line,) = (line for line in run.stdout.splitlines() if line and "before fork()" not in line)
    report = json.loads(line)
    assert report["layer"] == request.param
    return report


def test_threads_and_children_get_the_same_results(report):
    assert report["digests"] == dict.fromkeys(report["digests"], host.digest())


def test_the_hosts_settings_are_left_alone(report):
    assert report["after"] == report["before"]
    assert report["blas"] == report["before"]["blas"]
    assert report["numba"] == [2, 1]


def test_results_in_two_threads_do_not_wait_for_each_other(monkeypatch):
    """A lock that they shared could also be held at a fork, and hang the child."""
    both_inside = threading.Barrier(2, timeout=10)
    monkeypatch.setattr(fastbg.Separation, "_build_mask", lambda _: (both_inside.wait(), FLAT)[1])
    with ThreadPoolExecutor(2) as pool:
        masks = list(pool.map(lambda video: fastbg.median(video).mask, [FLAT, FLAT]))
    np.testing.assert_array_equal(masks, [FLAT, FLAT])


def test_importing_is_lazy_and_typed():
    run = python("-c", "import fastbg, sys; print({'numba', 'scipy', 'av'} & set(sys.modules))")
    assert run.stdout.strip() == "set()"
    assert (Path(fastbg.__file__).parent / "py.typed").exists()


def test_a_kernel_runs_with_nowhere_to_cache(tmp_path):
    package = tmp_path / "fastbg"
    shutil.copytree(Path(fastbg.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # Files stand where the folders would go, since permissions do not stop root.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    code = (
        "import numpy as np, fastbg.kernels.sums as sums;"
        "print(sums.total(np.ones(5, 'f4')), sums.total.stats.cache_path)"
    )
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "home"))
    run = python("-c", code, cwd=tmp_path, **nowhere)
    assert run.stdout.split() == ["5.0", "None"], run.stderr


def test_a_library_that_wants_a_cache_imports_with_none(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "keen.py").write_text(
        "import numba\n"
        "f = numba.njit(cache=True)(lambda: 7)\n"
        "g = numba.vectorize(cache=True)(lambda x: x)\n"
    )
    code = "from fastbg._core.jit import lend_pool\nwith lend_pool(): import keen\nprint(keen.f())"
    nowhere = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "keen.py")
    )
    run = python("-c", code, cwd=tmp_path, PYTHONPATH=str(ROOT), **nowhere)
    assert run.stdout.split() == ["7"], run.stderr


def test_a_warm_cache_serves_when_read_only_until_a_callee_is_edited(tmp_path):
    package = tmp_path / "fastbg"
    shutil.copytree(Path(fastbg.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    header = "from fastbg._core.jit import serial\n"
    callee = header + "@serial\ndef value(): return {}"
    (package / "kernels/callee.py").write_text(callee.format(1))
    (package / "kernels/caller.py").write_text(
        header + "from fastbg.kernels.callee import value\n@serial\ndef call(): return value()"
    )
    code = "from fastbg.kernels.caller import call; print(call(), len(call.stats.cache_hits))"
    # Permissions do not stop root, so Numba's own probe for them is made to fail.
    read_only = "import tempfile; tempfile.TemporaryFile = lambda **_: open('/'); "

    def called(prelude=""):
        cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return python("-B", "-c", prelude + code, cwd=tmp_path, **cache).stdout.split()

    assert called() == ["1", "0"] and called(read_only) == ["1", "1"]
    (package / "kernels/callee.py").write_text(callee.format(2))
    assert called() == ["2", "0"]


def test_ctrl_c_during_an_import_is_no_traceback():
    code = """
import signal, sys
from fastbg.cli import main

class Interrupting:
    def find_spec(self, name, *_):
        if name == "numpy":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("as compiled modules do")

sys.meta_path.insert(0, Interrupting())
sys.exit(main())
"""
    run = python("-c", code, "run", "a.mp4", "-o", "out")
    assert (run.returncode, run.stderr) == (130, "fastbg: interrupted\n")


def test_every_compiled_function_releases_the_gil():
    host.digest()
    compiled = []
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("fastbg.") else ():
            twins = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
            compiled += [found for found in (value, *twins) if isinstance(found, Dispatcher)]
    assert len(compiled) > 50
    assert all(function.targetoptions["nogil"] for function in compiled)


def blas():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_blas_is_restored_when_the_first_thread_in_is_the_first_out():
    first, second = thread_limit(None), thread_limit(None)
    before = blas()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert 1 in blas()
        other.submit(second.__exit__, None, None, None).result()
    assert blas() == before


def test_limits_nest_and_are_undone_after_an_error():
    with threadpool_limits(2, "blas"):
        before = thread_count(), blas()
        with pytest.raises(LookupError), thread_limit(1):
            with thread_limit(None), kernel_threads(None):
                assert thread_count() == 1
            assert 1 in blas()
            raise LookupError
        assert (thread_count(), blas()) == before
