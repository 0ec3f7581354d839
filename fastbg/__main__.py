"""`python -m fastbg` is the `fastbg` command."""

import sys

from fastbg.cli import main

if __name__ == "__main__":
    sys.exit(main())
