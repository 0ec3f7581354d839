"""From the names on a command line to separate recordings, each with a name of its own."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fastbg.io import names
from fastbg.io.cdnet import CdnetFolder
from fastbg.io.reader import Look

#: What is taken from a folder or a pattern. A file that is named outright may have any suffix.
_VIDEO = re.compile(
    r"\.(h?26[45]|3gp|asf|avi|cine|dav|dv|flv|gif|hevc|m2ts|m4v|mjpe?g|mkv|mod|mov|mp4|mpe?g|m?ts"
    r"|mxf|npy|ogv|ser|vob|webm|wmv|y4m)",
    re.IGNORECASE,
)

#: A file, a folder, a pattern or a stream; or the files of one sequence of pictures.
Recording = str | list[str]


def recordings(arguments: Sequence[str]) -> list[Recording]:
    """Open up folders and patterns of videos, and join loose pictures into sequences."""
    loose: dict[Path, list[Path]] = {}
    for path in (Path(name) for name in arguments if not names.is_live(name)):
        if path.suffix.lower() in names.IMAGE_SUFFIXES and path.is_file():
            loose.setdefault(path.parent, []).append(path)
    sequences = [names.in_order(set(files)) for files in loose.values() if not _any_stack(files)]
    joined = {file for files in sequences for file in files}
    rest = (name for name in arguments if Path(name) not in joined)
    found = dict.fromkeys(recording for name in rest for recording in _expanded(name))
    return [*found, *([str(file) for file in files] for files in sequences if files)]


def _expanded(name: str) -> list[str]:
    if names.is_live(name) or Path(name).is_file():
        return [name]
    try:
        return [str(path) for path in _within(Path(name))] or [name]
    except OSError:  # opening it will say why
        return [name]


def _within(path: Path) -> list[Path]:
    """Return the recordings that a folder or a pattern holds, or else those of its subfolders."""
    if CdnetFolder.at(path):
        return [path]
    entries = names.listing(path)
    pictures = names.frame_files(entries)
    films = [file for file in entries if _VIDEO.fullmatch(file.suffix)]
    if _any_stack(pictures):
        films += [file for file in pictures if file.suffix.lower() in names.TIFF_SUFFIXES]
    elif len(pictures) > 2 and not _are_thumbnails(pictures, films):
        return [path]
    folders = [entry for entry in entries if entry.is_dir() and not (entry / "run.json").exists()]
    inner = (found for folder in folders if not _is_loop(folder) for found in _within(folder))
    return names.in_order(films) or list(inner)


def _is_loop(folder: Path) -> bool:
    """Tell whether a link leads back to a folder on the way to it."""
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))


def _are_thumbnails(pictures: Sequence[Path], films: Sequence[Path]) -> bool:
    """Cameras save a few snapshots beside each video. A sequence has far more pictures."""
    return len(pictures) < 10 * len(films)


def _any_stack(files: Sequence[Path]) -> bool:
    """Tell, from the first readable one, whether TIFF files are stacks and not single frames."""
    for file in (file for file in files if file.suffix.lower() in names.TIFF_SUFFIXES):
        from fastbg.io.tiff import TiffReader

        try:
            return TiffReader(file, Look()).count > 1
        except OSError:
            continue
        except ValueError:  # axes that only a stack can have
            return True
    return False


def paths_of(*found: Recording | Path) -> list[Path]:
    """Return the files and folders that these recordings are read from."""
    listed = (name for item in found for name in (item if isinstance(item, list) else [item]))
    paths = (Path(name) for name in listed if not names.is_live(name))
    files = (file for path in paths for file in ([path] if path.exists() else names.matches(path)))
    return [file.absolute() for file in files]


def folder_names(found: Sequence[Recording]) -> list[Path]:
    """Return a distinct relative folder for each recording, after its path below the others'."""
    paths = [_path(recording) for recording in found]
    parents = [path.parent for path in paths if path.is_absolute()]
    root = Path(os.path.commonpath(parents)) if parents else Path()
    whole = [path.relative_to(root) if path.is_absolute() else path for path in paths]
    short = [
        name.with_suffix("") if name.stem.strip(".") and not path.is_dir() else name
        for name, path in zip(whole, paths, strict=True)
    ]
    shared = Counter(str(name).casefold() for name in short)
    chosen: dict[str, Path] = {}
    for full, brief in zip(whole, short, strict=True):
        name = brief if shared[str(brief).casefold()] == 1 else full
        while str(name).casefold() in chosen:
            name = name.with_name(f"{name.name}+")
        chosen[str(name).casefold()] = name
    return list(chosen.values())


def _path(recording: Recording) -> Path:
    if isinstance(recording, list):
        return Path(os.path.abspath(recording[0])).parent  # noqa: PTH100
    if names.is_live(recording):
        address = names.public_name(recording).split("://")[-1]
        return Path("".join(c if c.isalnum() else "-" for c in address).strip("-") or "stream")
    path = Path(os.path.abspath(recording))  # noqa: PTH100  (unlike resolve, keeps links' names)
    return path.parent if "*" in path.name and not path.exists() else path
