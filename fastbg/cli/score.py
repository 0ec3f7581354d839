"""`fastbg score`: CDnet's measures for one sequence or a whole tree."""

import argparse
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastbg.cli.console import progress_bar, say

_FORMAT_VERSION = 1
_TITLES = ("recall", "specificity", "FPR", "FNR", "PWC", "precision", "F")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "score",
        help="score masks against the truth, by CDnet's measures",
        description="Score the masks of one sequence, or of a tree with means by category.",
    )
    parser.add_argument(
        "masks",
        type=Path,
        metavar="MASKS",
        help="the output folder of 'fastbg run', or masks as a video, a stack or pictures",
    )
    parser.add_argument(
        "truth",
        type=Path,
        metavar="TRUTH",
        help="a CDnet folder or tree, an .npz of 'frames' and 'labels', or masks in any form",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with the pixel counts")
    parser.set_defaults(handler=_score)


def print_measures(rows: Mapping[str, Mapping[str, float]]) -> None:
    """Print a table of CDnet's seven measures, a row for each name."""
    from fastbg.metrics import MEASURES

    rows = {name if name.isprintable() else ascii(name): row for name, row in rows.items()}
    width = max(map(len, rows))
    print(" " * width + "".join(f"  {title:>7}" for title in _TITLES))
    for name, row in rows.items():
        cells = (f"  {row[m]:{max(len(t), 7)}.4f}" for m, t in zip(MEASURES, _TITLES, strict=True))
        print(name.ljust(width) + "".join(cells))


def _score(arguments: argparse.Namespace) -> None:
    from fastbg.evaluation.scoring import sequences_under
    from fastbg.metrics import mean_measures

    masks, root = arguments.masks, arguments.truth
    tree = [path.relative_to(root) for path in sequences_under(root) if path != root]
    if not tree:
        report = _measure(masks, root)
        rows = {root.absolute().name: report}
    else:
        sequences, members = {}, dict[str, list[dict[str, Any]]]()
        with progress_bar("scoring", len(tree), unit="sequence") as bar:
            # `fastbg run` leaves out the folders that all of its inputs share.
            shared = os.path.commonpath([name.parent for name in tree])
            for name in tree:
                folder = name if (masks / name).exists() else name.relative_to(shared)
                sequences[name.as_posix()] = row = _measure(masks / folder, root / name)
                members.setdefault(name.parent.name or root.absolute().name, []).append(row)
                bar.update()
        categories = {name: mean_measures(rows) for name, rows in members.items()}
        overall = mean_measures(categories.values())
        report = {**overall, "categories": categories, "sequences": sequences}
        means = {f"mean of {name}": row for name, row in categories.items()}
        rows = {**sequences, **means, "mean of the categories": overall}
    if arguments.json:
        print(json.dumps({"format_version": _FORMAT_VERSION, **report}, indent=2))
    else:
        print_measures(rows)


def _measure(masks: Path, truth: Path) -> dict[str, Any]:
    from fastbg.evaluation.scoring import score_files

    score, frames, left_out = score_files(masks, truth)
    if left_out:
        say(f"{masks}: the run covers {frames} of the {frames + left_out} labelled frames")
    return {**score.measures(), **vars(score), "frames": frames, "frames_left_out": left_out}
