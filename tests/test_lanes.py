"""Work that is shared among Python threads."""

import threading
import time

import numba
import numpy as np
import pytest

import fastbg
from fastbg._core.jit import kernel_threads, sharing_lanes, thread_count
from fastbg._core.lanes import map_batches, spread
from fastbg.datasets import Scene
from fastbg.kernels.outline import OBJECT, SHADOW
from tests.host import python

pytestmark = [pytest.mark.threads, pytest.mark.skipif(thread_count() < 2, reason="needs two cores")]


def lanes_alive():
    return [thread for thread in threading.enumerate() if thread.name == "fastbg-lane"]


@pytest.fixture
def two_lanes():
    with kernel_threads(2):
        if sharing_lanes() < 2:
            pytest.skip("Numba has only its workqueue here")
        yield


def test_results_come_in_order_however_long_each_takes():
    pauses = [0.03, 0, 0.02, 0, 0.01]
    assert list(spread(lambda pause: time.sleep(pause) or pause, pauses)) == pauses


@pytest.mark.parametrize("error", [IndexError, KeyboardInterrupt])
def test_an_error_reaches_the_caller_and_stops_the_rest(error):
    begun = []

    def work(number):
        begun.append(number)
        if number == 2:
            raise error
        time.sleep(0.02)

    with kernel_threads(2), pytest.raises(error):
        list(spread(work, range(500)))
    assert len(begun) < 250 and not lanes_alive()


def test_a_lane_that_cannot_start_stops_the_others(monkeypatch):
    begun, start = [], threading.Thread.start

    def only_one(thread):
        if lanes_alive():
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", only_one)
    with pytest.raises(RuntimeError, match="can't start"):
        list(spread(lambda number: begun.append(number) or time.sleep(0.02), range(500)))
    assert len(begun) < 250


@pytest.mark.parametrize(
    ("count", "most", "in_lanes"), [(0, 8, False), (16, 8, False), (17, 8, True), (99, 7, False)]
)
def test_batches_cover_each_frame_once(two_lanes, count, most, in_lanes):
    seen = list(map_batches(lambda batch: (batch, threading.current_thread()), count, 8, most))
    assert [i for batch, _ in seen for i in range(count)[batch]] == list(range(count))
    assert all((thread.name == "fastbg-lane") == in_lanes for _, thread in seen)


def test_lanes_keep_to_the_hosts_limit(two_lanes):
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        threads = set(map_batches(lambda _: threading.current_thread(), 99, 8, 99))
    finally:
        numba.set_num_threads(before)
    assert threads == {threading.current_thread()}


def test_lanes_give_the_results_of_one_thread(two_lanes):
    video = Scene(200, 90, 120, jitter=1.0, shadow=0.4).video
    one, two = (fastbg.strpca(video, shadows=True, threads=threads) for threads in (1, 2))
    assert one.mask.any()
    for name in "mask", "shadow", "still", "background":
        np.testing.assert_array_equal(getattr(one, name), getattr(two, name))
    np.testing.assert_array_equal(*(fastbg.segment(video, one.still, threads=n) for n in (1, 2)))


def test_one_frames_windows_can_be_shared_among_threads():
    video = Scene(40, 120, 160, objects=12, shadow=0.5).video
    model = fastbg.SceneModel.fit(video)
    together = model.detect(video)
    assert together.mask.any() and together.shadow.any()
    for t in range(len(video)):
        alone = model.detect(video[t : t + 1], threads=2)
        np.testing.assert_array_equal(alone.mask[0], together.mask[t])
        np.testing.assert_array_equal(alone.shadow[0], together.shadow[t])


def test_cancelling_leaves_no_lane_at_work(two_lanes):
    def cancel(done, total):
        if done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fastbg.strpca(Scene(400, 48, 64).video, progress=cancel)
    assert not lanes_alive()


def test_a_thread_that_outlives_the_main_one_still_has_lanes():
    code = (
        "import threading; from fastbg._core.lanes import spread\n"
        "def late(): threading.main_thread().join(); print(*spread(abs, [-1, -2, -3]))\n"
        "threading.Thread(target=late).start()"
    )
    run = python("-c", code)
    assert run.stdout.split() == ["1", "2", "3"], run.stderr


def test_where_shared_windows_overlap_an_object_prevails_over_a_shadow(monkeypatch):
    video = Scene(10, 48, 64).video
    model = fastbg.SceneModel.fit(video)

    def overlapping(*arguments):
        labels = arguments[-1]
        labels.fill(0)
        labels[:, 0, :4] = [OBJECT, SHADOW, SHADOW, 0], [SHADOW, OBJECT, SHADOW, SHADOW]

    monkeypatch.setattr("fastbg.scene.detector.label_frames", overlapping)
    result = model.detect(video[:1], threads=2)
    assert result.mask[0, 0, :4].tolist() == [True, True, False, False]
    assert result.shadow[0, 0, :4].tolist() == [False, False, True, True]
