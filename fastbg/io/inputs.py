"""From the names on a command line to separate recordings, each with a name of its own."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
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

#: Films of fastbg's that are known by their names alone, and what a run adds to its outputs.
_OWN_FILMS = {"masks.mkv", "overlay.mp4"}
_BESIDE_OUTPUTS = {"run.json", "resume.npz", "thumbnails", "index.html"}

#: A file, a folder, a pattern or a stream; or the files of one sequence of pictures.
type Recording = str | list[str]


def recordings(arguments: Sequence[str], skipped: list[Path] | None = None) -> list[Recording]:
    """Open up folders and patterns of videos, and join loose pictures into sequences.

    What a folder holds that is neither a recording nor a result is added to `skipped`.
    """
    skipped = [] if skipped is None else skipped
    loose: dict[Path, list[Path]] = {}
    for path in (Path(name) for name in arguments if not names.is_live(name)):
        if path.suffix.lower() in names.IMAGE_SUFFIXES and path.is_file():
            loose.setdefault(path.parent, []).append(path)
    sequences = [names.in_order(set(files)) for files in loose.values() if not _any_stack(files)]
    joined = {file for files in sequences for file in files}
    rest = (name for name in arguments if Path(name) not in joined)
    found = dict.fromkeys(recording for name in rest for recording in _expanded(name, skipped))
    parts = set[Path]()  # of OME series that span files
    for name in list(found):
        if Path(name) in parts:
            del found[name]
        elif Path(name).suffix.lower() in names.TIFF_SUFFIXES:
            parts |= _files_of_stack(Path(name))
    skipped[:] = [path for path in dict.fromkeys(skipped) if str(path) not in found]
    return [*found, *([str(file) for file in files] for files in sequences if files)]


def _files_of_stack(path: Path) -> set[Path]:
    from fastbg.io.tiff import TiffReader

    with suppress(OSError, ValueError):  # opening it will say why
        return TiffReader(path, Look()).files
    return set()


def _expanded(name: str, skipped: list[Path]) -> list[str]:
    if names.is_live(name) or Path(name).is_file():
        return [name]
    try:
        return [str(path) for path in _within(Path(name), skipped)] or [name]
    except OSError:  # opening it will say why
        return [name]


def _within(path: Path, skipped: list[Path]) -> list[Path]:
    """Return the recordings that a folder or a pattern holds, and those of its subfolders."""
    if CdnetFolder.at(path):
        return [path]
    results_in = cache(_results_in)
    entries = [entry for entry in names.listing(path) if entry.name not in results_in(entry.parent)]
    folders = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if not entry.is_dir()]
    pictures = names.frame_files(files)
    films = [f for f in files if _VIDEO.fullmatch(f.suffix) and f.name not in _OWN_FILMS]
    if _any_stack(pictures):
        films += [file for file in files if file.suffix.lower() in names.TIFF_SUFFIXES]
        pictures = []
    frames = pictures if len(pictures) > 2 and not _are_thumbnails(pictures, films) else []
    skipped += names.in_order(set(files) - {*films, *frames})
    inner = [
        found for folder in folders if not _is_loop(folder) for found in _below(folder, skipped)
    ]
    if frames:  # folders of pictures beside frames are their labels or their previews
        skipped += [found for found in inner if found.is_dir()]
        inner = [found for found in inner if not found.is_dir()]
    return [path] * bool(frames) + names.in_order(films) + inner


def _below(folder: Path, skipped: list[Path]) -> list[Path]:
    try:
        return _within(folder, skipped)
    except OSError:  # opening it will say why, and the other folders go on
        return [folder]


def _results_in(folder: Path) -> set[str]:
    """Return the names of what a run of fastbg has written in a folder."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / "run.json").read_bytes())
        return {*record["outputs"], *_BESIDE_OUTPUTS} if "fastbg" in record else set()
    return set()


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
            reader = TiffReader(file, Look())
            return reader.count > 1 and not (reader.may_be_channels and len(files) > reader.count)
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


def folder_names(
    found: Sequence[Recording], arguments: Sequence[str] = (), given: Mapping[str, Path] = {}
) -> list[Path]:
    """Return a distinct relative folder for each recording, after its path below the arguments.

    `given` has the folders of earlier runs, which stay, by `location_of` their recordings.
    """
    paths = [_path(recording) for recording in found]
    parents = [path.parent for path in paths if path.is_absolute()]
    opened = set(arguments) - {recording for recording in found if isinstance(recording, str)}
    parents += [_base(name) for name in opened if not Path(name).is_file()]
    root = Path(os.path.commonpath(parents)) if parents else Path()
    whole = [path.relative_to(root) if path.is_absolute() else path for path in paths]
    short = [
        name.with_suffix("") if name.stem.strip(".") and not path.is_dir() else name
        for name, path in zip(whole, paths, strict=True)
    ]
    shared = Counter(str(name).casefold() for name in short)
    chosen, taken = [], {str(folder).casefold() for folder in given.values()}
    for path, full, brief in zip(paths, whole, short, strict=True):
        name = brief if shared[str(brief).casefold()] == 1 else full
        while str(name).casefold() in taken:
            name = name.with_name(f"{name.name}+")
        chosen.append(given.get(str(path), name))
        taken.add(str(chosen[-1]).casefold())
    return chosen


def _base(name: str) -> Path:
    """Return a folder, or the one in which a pattern starts."""
    path = Path(os.path.abspath(name))  # noqa: PTH100
    plain = takewhile(lambda part: not re.search(r"[*?[]", part), path.parts)
    return path if path.exists() else Path(*plain)


def _path(recording: Recording) -> Path:
    if isinstance(recording, list):
        return Path(os.path.abspath(recording[0])).parent  # noqa: PTH100
    if names.is_live(recording):
        address = names.public_name(recording).split("://")[-1]
        return Path("".join(c if c.isalnum() else "-" for c in address).strip("-") or "stream")
    path = Path(os.path.abspath(recording))  # noqa: PTH100  (unlike resolve, keeps links' names)
    return path.parent if "*" in path.name and not path.exists() else path


def location_of(recording: Recording) -> str:
    """Return what names a recording from any working folder. It holds no password."""
    return names.public_name(recording) if names.is_live(recording) else str(_path(recording))
