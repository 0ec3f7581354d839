import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import fastbg
from fastbg.cli import main
from tests.films import crossing, write_video

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
remote = pytest.importorskip("fastbg.dask")

VIDEO, _ = crossing(130)


@pytest.fixture(scope="module")
def client():
    environment = dict(os.environ)  # a LocalCluster sets thread counts in it
    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture(scope="module")
def local():
    parts = list(fastbg.stream(VIDEO, chunk=16))
    return {
        name: np.concatenate([getattr(p, name) for p in parts]) for name in ("mask", "background")
    }


@pytest.mark.parametrize("blocks", [(7, 20, 64, 3), (130, 48, 64, 1)])
def test_a_dask_array_gives_the_results_of_one_process(client, local, blocks):
    lazy = remote.separate(dask.array.from_array(VIDEO, blocks), chunk=16)
    mask, background, foreground = dask.compute(*lazy, scheduler=client)
    assert np.array_equal(mask, local["mask"])
    assert np.array_equal(background, local["background"])
    assert np.allclose(background + foreground, VIDEO, atol=1e-3)


@pytest.mark.slow
def test_a_killed_worker_changes_no_mask(client, local):
    client.wait_for_workers(2)
    victim = next(iter(client.run(os.getpid).values()))
    masks = []
    for part in remote.stream(client, VIDEO, chunk=16):
        if part.start == 16:
            os.kill(victim, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        masks.append(part.mask)
    assert np.array_equal(np.concatenate(masks), local["mask"])


def test_the_command_spreads_chunks_or_files(client, local, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_video("a.mkv", VIDEO)
    Path("empty.mkv").touch()
    common = ["--chunk", "16", "--save", "masks,report", "--scheduler", client.scheduler.address]
    monkeypatch.setattr("fastbg.streaming.local.separate", None)  # nothing may be separated here
    assert main(["run", "a.mkv", "-o", "one", *common]) == 0
    assert main(["run", "empty.mkv", "a.mkv", "-o", "many", *common]) == 1
    assert "empty.mkv: the file is empty" in capsys.readouterr().err
    for folder in "one", "many/a":
        assert np.array_equal(fastbg.read(f"{folder}/masks.mkv"), 255 * local["mask"])
        assert json.loads(Path(folder, "run.json").read_text())["events"] == 1


@pytest.mark.slow
def test_a_job_whose_worker_died_goes_on_in_its_own_folder(client, local, tmp_path):
    from fastbg.run.job import Job
    from fastbg.streaming.plan import Plan

    def run_and_die_once(job):
        from fastbg.run import runner, work

        def progress(done, _):
            if done >= 80 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)

        work.CHECKPOINT_INTERVAL = 0
        return runner.run(job, progress)

    job = Job(str(write_video(tmp_path / "a.mkv", VIDEO)), tmp_path / "out", Plan(chunk=16))
    (result,) = remote.each(client, run_and_die_once, [job])
    assert result()["frames"] == 130 and (tmp_path / "died").exists()
    assert np.array_equal(fastbg.read(tmp_path / "out/masks.mkv"), 255 * local["mask"])


def test_wrong_calls_fail_at_once(client):
    with pytest.raises(fastbg.InputError, match="batch method"):
        remote.separate(dask.array.from_array(VIDEO), "online")
    with pytest.raises(fastbg.InputError, match="no 'masks'"):
        remote.stream(client, VIDEO, keep=["masks"])


def test_a_still_reaches_the_tasks():
    video, still = VIDEO.copy(), np.median(VIDEO, axis=0).astype(np.uint8)
    video[:, 34:44, 20:30] = 250, 30, 30
    masks = remote.separate(video, still=still, chunk=50).mask.compute(scheduler="synchronous")
    assert masks[:, 36:42, 22:28].all()
    assert np.array_equal(masks, fastbg.strpca(video, still=still).mask)


def test_a_workers_memory_limit_counts(client):
    def ask():
        import distributed

        from fastbg._core.memory import require_memory

        manager = distributed.get_worker().memory_manager
        limit, manager.memory_limit = manager.memory_limit, 2**32
        try:
            require_memory(2**32)
        finally:
            manager.memory_limit = limit

    with pytest.raises(fastbg.InputError, match="GiB is free"):
        client.submit(ask).result()


def test_a_dashboards_address_is_no_schedulers():
    with pytest.raises(fastbg.InputError, match="tcp://head:8786"):
        remote.connect("http://127.0.0.1:1")
