"""How much memory this process may still take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from fastbg.errors import InputError

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
#: For versions 2 and 1: the folder, the files of the limit and the use, and the reclaimable part.
_CONTROLS = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def require_memory(needed: float) -> None:
    """Refuse at once a job whose working arrays, `needed` bytes in all, cannot fit."""
    if needed > 2**28 and needed > (available := max(min(_rooms()), 0)):
        raise InputError(
            f"this needs {needed / 2**30:.1f} GiB of memory and {available / 2**30:.1f} GiB is "
            "free; use fastbg.stream, which works through a video in bounded memory"
        )


def _rooms() -> Iterator[int]:
    """Yield the bytes that are left on the machine, in its container, and to a Dask worker."""
    yield psutil.virtual_memory().available
    for group in _groups():
        for controller, *files, reclaimable in _CONTROLS:
            folder = CGROUPS / controller / group
            with suppress(OSError, ValueError):  # it is not there, or says "max"
                limit, used = (int((folder / file).read_text()) for file in files)
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield limit - used + int(counts.get(reclaimable, 0))
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # this is no worker
            if limit := distributed.get_worker().memory_manager.memory_limit:
                yield limit - psutil.Process().memory_info().rss


def _groups() -> set[Path]:
    """Return this process's control groups, and those above them."""
    groups = {Path()}
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            own = Path(line.split(":", 2)[-1].lstrip("/"))
            groups |= {own, *own.parents}
    return groups
