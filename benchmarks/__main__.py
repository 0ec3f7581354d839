"""Every comparison of speed and memory, one after the other. It takes about an hour."""

import subprocess
import sys

from benchmarks.harness import parser

data = parser(__doc__).parse_args().data
for script in "speed", "files", "growth", "dmd", "methods", "solvers":
    subprocess.run([sys.executable, "-m", f"benchmarks.{script}", "--data", data], check=True)
