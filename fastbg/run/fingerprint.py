"""Noticing that an input has changed."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from fastbg.io.cdnet import CdnetFolder
from fastbg.io.names import frame_files, listing

#: A larger input is not read once more for this, but known by its sizes and times of change.
HASHED_BYTES = 2**30


def files_of(paths: Iterable[Path]) -> list[Path]:
    """Return the files that are read for these files and folders of frames."""
    files = []
    for path in paths:
        cdnet = CdnetFolder.at(path)
        files += frame_files(listing(cdnet.input if cdnet else path)) if path.is_dir() else [path]
    return [file for file in files if file.is_file()]


def stamp(files: Sequence[Path], *more: object) -> str:
    """Return what stays the same until a file is touched in any way. It reads none of them."""
    states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
    return hashlib.sha256(repr((states, more)).encode()).hexdigest()[:16]


def content(files: Sequence[Path]) -> str:
    """Return what stays the same when the files are copied or moved."""
    digest, states = hashlib.sha256(), [file.stat() for file in files]
    if sum(state.st_size for state in states) > HASHED_BYTES:
        digest.update(repr([(state.st_size, int(state.st_mtime)) for state in states]).encode())
    else:
        for file in files:
            with file.open("rb") as opened:
                hashlib.file_digest(opened, lambda: digest)
    return digest.hexdigest()[:16]
