import numpy as np
import pytest

import fastbg
from fastbg import precompile
from fastbg._core.jit import thread_count
from fastbg.cli import main
from fastbg.methods.table import METHODS, ONLINE


@pytest.fixture
def calls(monkeypatch):
    """What each method is called on. Compiling it all would take minutes."""
    seen = set()
    result = fastbg.median(np.zeros((3, 4, 4), np.uint8))

    def spy(name):
        def record(video, **options):
            seen.add((name, video.dtype.name, video.shape[-1] == 3, thread_count()))
            return result

        return record

    for name in set(METHODS) - {ONLINE}:
        monkeypatch.setattr(fastbg, name, spy(name))
    monkeypatch.setattr(fastbg.OnlineSTRPCA, "update", staticmethod(spy(ONLINE)))
    monkeypatch.setattr(precompile, "_LARGE", (24, 32))
    return seen


def every(methods, dtypes):
    return {
        (name, dtype, colour, threads)
        for name in methods
        for dtype in dtypes
        for colour in (True, False)
        for threads in (1, thread_count())
    }


def test_every_method_meets_every_kind_of_video_on_one_thread_and_on_all(calls):
    steps = []
    fastbg.warmup(progress=lambda done, total: steps.append(done / total))
    assert calls == every(METHODS, ("uint8", "uint16", "float32"))
    assert steps == sorted(steps) and steps[-1] == 1


def test_the_command_can_keep_to_the_common_path(calls):
    assert main(["warmup", "--common"]) == 0
    assert calls == every(("strpca", ONLINE), ("uint8",))
