"""One writer for each folder of results."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from fastbg.errors import VideoError
from fastbg.io.reader import cause


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder against other runs. If it is new and stays empty, it is removed again."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = filelock.FileLock(path := folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise VideoError(f"{folder}: another run is writing there; wait for it to end") from None
    except OSError as error:
        raise VideoError(f"{folder}: cannot be written: {cause(error)}") from error
    try:
        yield
    finally:
        # While it is held, for filelock tries again if it has locked a file that is gone.
        with suppress(OSError):
            path.unlink()
        lock.release()
        with suppress(OSError):
            for empty in new:
                empty.rmdir()
