"""Compiling ahead, on every core. Each case has a process of its own."""

import json
import pickle
import sys

import numba
import numpy as np
import pytest

from fastbg.datasets import Scene
from tests.host import python

TOYS = "from fastbg._core.jit import serial\n" + "".join(
    f"@serial\ndef times{n}(x): return {n} * x\n" for n in range(5)
)
PREPARE = """
import json, sys, toys
from fastbg._core.ahead import Call, prepare, watcher
sys.executable = sys.argv[1]
functions, told = [getattr(toys, f"times{n}") for n in range(5)], []
with watcher.set(lambda *counts: told.append(counts)):
    prepare([Call.of(function, 1) for function in functions], workers=int(sys.argv[2]))
compiled = sum(len(function.stats.cache_misses) for function in functions)
print(json.dumps([[function(2) for function in functions], compiled, told]))
"""
#: Runs the command, and prints the kernels that were first needed after its first part.
LATECOMERS = """
import sys
from fastbg._core.jit import _Entry
from fastbg.cli import main
from fastbg.run.work import Work

parts, compile = Work.parts, _Entry.compile

def noting(function, signature):
    if tuple(signature) not in function.overloads:
        print(function.__name__, signature)
    return compile(function, signature)

def watched(*arguments):
    _Entry.compile = noting
    print("started")
    return parts(*arguments)

Work.parts = watched
sys.exit(main(sys.argv[1:]))
"""


def prepared(folder, executable=sys.executable, workers=2, prelude=""):
    (folder / "toys.py").exists() or (folder / "toys.py").write_text(TOYS)
    arguments = "-c", prelude + PREPARE, str(executable), str(workers)
    run = python(*arguments, cwd=folder, NUMBA_CACHE_DIR=str(folder / "cache"))
    assert run.returncode == 0, run.stderr
    values, compiled, told = json.loads(run.stdout)
    assert values == [0, 2, 4, 6, 8]
    return compiled, told


def test_other_processes_compile_what_is_missing_once(tmp_path):
    compiled, told = prepared(tmp_path)
    assert compiled == 0 and told == sorted(told) and (told[0], told[-1]) == ([0, 5], [5, 5])
    assert prepared(tmp_path) == (0, [])


@pytest.mark.parametrize(("name", "workers"), [("python", 2), ("editor", 2), ("python", 1)])
def test_the_caller_compiles_what_no_worker_can_or_may(tmp_path, name, workers):
    (program := tmp_path / name).write_text("#!/bin/sh\ntouch started; exit 1\n")
    program.chmod(0o755)
    assert prepared(tmp_path, program, workers)[0] == 5
    assert (tmp_path / "started").exists() == ((name, workers) == ("python", 2))


def test_a_cache_serves_where_no_lock_can_be_had(tmp_path):
    no_locks = "import filelock; filelock.FileLock.acquire = lambda *_, **__: open('/')"
    assert prepared(tmp_path, workers=1, prelude=no_locks)[0] == 5
    assert prepared(tmp_path) == (0, [])


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_that_cannot_be_read_is_made_anew(tmp_path, suffix):
    prepared(tmp_path, workers=1)
    empty, outdated, *_ = (tmp_path / "cache").rglob(f"*.{suffix}")
    empty.write_bytes(b"")
    version = pickle.dumps(numba.__version__) if suffix == "nbi" else b""
    outdated.write_bytes(version + b"cfastbg.kernels.residuals\nRenamedSince\n.")
    assert prepared(tmp_path, workers=1)[0] == 2
    assert prepared(tmp_path) == (0, [])


def test_a_kernel_waits_for_the_pool_and_compiles_no_serial_build():
    code = """
import threading, numpy as np
from fastbg._core import jit
from fastbg.kernels.combine import add_weighted_rows as add
arguments = np.ones((2, 3), "u1"), np.ones(2, "f4"), np.zeros(3, "f4")
add(*arguments)
jit._pool_lock.acquire()
threading.Timer(0.05, jit._pool_lock.release).start()
add(*arguments)
print(arguments[2][0], len(add.run_serial.overloads))
"""
    run = python("-c", code)
    assert run.stdout.split() == ["4.0", "0"], run.stderr


def test_the_hosts_own_functions_compile_as_ever(tmp_path):
    code = """
import numba, numpy as np
from fastbg.kernels.filters import dilate
dilate(np.zeros((3, 3), "u1"), 1, 1)

@numba.njit
def callee(n):
    return np.zeros((n, n), np.uint8).size + min(n, 2)

print(numba.njit(lambda n: callee(n))(3), callee(4))
"""
    run = python("-c", code, NUMBA_CACHE_DIR=str(tmp_path))
    assert run.stdout.split() == ["11", "18"], run.stderr


@pytest.mark.parametrize(("size", "frames"), [((120, 160), 60), ((600, 1000), 14)])
@pytest.mark.slow
def test_no_compile_interrupts_an_online_run(tmp_path, size, frames):
    kinds = {}, {"jitter": 2.0, "roll": 0.3}, {"pan": 1.0}, {"switch": 0.6}
    videos = [Scene(frames, *size, **kind).video for kind in kinds[: frames // 7]]
    np.save(tmp_path / "a.npy", np.concatenate(videos))
    call = "run", "a.npy", "-o", "out", "-q", "--method", "online", "--min-area", "4"
    run = python("-c", LATECOMERS, *call, "--save", "all", cwd=tmp_path)
    assert (run.returncode, run.stdout) == (0, "started\n"), run.stderr
