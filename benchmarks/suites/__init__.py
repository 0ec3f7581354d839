"""What asv tracks from commit to commit. Lower is better in every figure."""

import sys
from pathlib import Path

# For `benchmarks.harness`. It goes last, so that `fastbg` stays the commit that asv installed.
sys.path.append(str(Path(__file__).resolve().parents[2]))
