"""The wait for a first result, each time in a new process."""

import os
import subprocess
import sys
import tempfile

_FIRST_RESULT = """
import numpy as np, fastbg
video = np.random.default_rng(0).integers(90, 100, (30, 120, 160, 3), np.uint8)
for t in range(30):
    video[t, 40:70, 4 * t : 4 * t + 20] = 220
fastbg.strpca(video).mask
"""


def _python(*arguments, **environment):
    # -P keeps the current folder off the path, where it would hide the installed commit.
    command = [sys.executable, "-P", *arguments]
    subprocess.run(command, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True)


class Start:
    number, repeat, warmup_time = 1, 5, 0

    def time_import(self):
        _python("-c", "import fastbg")

    def time_help(self):
        _python("-m", "fastbg", "--help")


class WarmCache:
    number, repeat, warmup_time = 1, 5, 0

    def setup_cache(self):
        _python("-c", _FIRST_RESULT)

    def time_first_result(self):
        _python("-c", _FIRST_RESULT)


class ColdCache:
    number, repeat, rounds, warmup_time = 1, 1, 1, 0

    def time_first_result(self):
        with tempfile.TemporaryDirectory() as empty:
            _python("-c", _FIRST_RESULT, NUMBA_CACHE_DIR=empty)
