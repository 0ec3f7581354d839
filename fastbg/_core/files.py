"""Writing a small file safely."""

from pathlib import Path


def write_whole(path: Path, content: bytes | bytearray | memoryview) -> None:
    """Write a file so that it is never seen half done."""
    unfinished = path.with_name(f".{path.name}.part")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    except BaseException:
        unfinished.unlink(missing_ok=True)
        raise
