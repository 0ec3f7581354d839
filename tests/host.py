"""A host program that calls fastbg in many ways, and prints a digest of each result as JSON."""

import hashlib
import json
import logging
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numba
import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS whose threads are watched)
from threadpoolctl import threadpool_info

import fastbg

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=ROOT, **environment):
    environment = {"NUMBA_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2", **environment}
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )


def digest(threads=None):
    from fastbg.datasets import Scene

    video = Scene(40, 90, 120, jitter=1.0, clouds=0.3, shadow=0.4, noise=4.0).video
    result, model = fastbg.strpca(video, threads=threads), fastbg.OnlineSTRPCA(threads=threads)
    online = np.array([model.update(frame).mask for frame in video])
    assert result.mask.any()
    arrays = result.mask, result.background, online, fastbg.segment(video, result.still)
    arrays += (result.model.detect(np.tile(video, (4, 1, 1, 1)), threads=threads).mask,)  # in lanes
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def settings():
    return {
        "blas": [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"],
        "start method": multiprocessing.get_start_method(allow_none=True),
        "logging": repr((logging.root.level, logging.root.handlers, logging.root.manager.disable)),
        "random": hash(random.getstate()[1]),
        "numpy random": np.random.get_state()[1].tolist(),  # noqa: NPY002
        "numpy errors": np.geterr(),
        "environment": sorted(key for key in os.environ if "THREAD" in key),
    }


def in_child(start_method):
    with multiprocessing.get_context(start_method).Pool(1) as pool:
        return pool.apply_async(digest).get(timeout=300)


@contextmanager
def call_in_progress():
    """Keep another thread in the middle of a call."""
    inside, leave = threading.Event(), threading.Event()

    def pause(done, total):
        inside.set()
        leave.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(fastbg.strpca, np.zeros((5, 8, 8), np.uint8), progress=pause)
        try:
            assert inside.wait(300)
            yield
        finally:
            leave.set()


def main():
    before = settings()
    digests = {"first": digest()}
    after = settings()
    digests["one thread"] = digest(1)
    numba_threads = [numba.get_num_threads()]
    numba.set_num_threads(1)
    digests["host's limit"] = digest(2)
    numba_threads.append(numba.get_num_threads())
    numba.set_num_threads(2)
    with ThreadPoolExecutor(3) as pool:
        digests |= {f"thread {i}": found for i, found in enumerate(pool.map(digest, [None] * 3))}
    blas = settings()["blas"]
    if "fork" in multiprocessing.get_all_start_methods():
        warnings.simplefilter("ignore", DeprecationWarning)
        digests["fork"] = in_child("fork")
        with call_in_progress():
            digests["fork during a call"] = in_child("fork")
    digests["spawn"] = in_child("spawn")
    report = {"digests": digests, "before": before, "after": after, "blas": blas}
    print(json.dumps(report | {"layer": numba.threading_layer(), "numba": numba_threads}))


if __name__ == "__main__":
    main()
