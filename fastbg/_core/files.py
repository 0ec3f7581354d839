"""Writing a file so that it is never seen half done."""

from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield where to write. It becomes `path` if all goes well."""
    unfinished = path.with_name(f".{path.name}.part")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_whole(path: Path, content: Buffer) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(content)
