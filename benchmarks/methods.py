"""The F-measure of every batch method, with its defaults, on ordinary colour footage."""

import time
from collections.abc import Callable, Iterator

import fastbg
from benchmarks.harness import labelled, parser, print_table
from fastbg._core.arrays import Array

METHODS = [
    "strpca",
    "strpca_admm",
    "trpca",
    "pcp",
    "truncated_rpca",
    "wnnm",
    "gamma_rpca",
    "ellp_tv",
    "dmd",
    "cdmd",
    "median",
]
CLIPS = {"highway 800-999": ("highway", 800, 1000), "ibm": ("ibm", 0, None)}


def rows(names: list[str], clips: list[tuple[Array, Callable]]) -> Iterator[list[object]]:
    for name in names:
        method, scores, seconds = getattr(fastbg, name), [], []
        _ = method(clips[0][0][:20]).mask  # compiles
        for video, f_of in clips:
            start = time.perf_counter()
            mask = method(video).mask
            seconds.append(time.perf_counter() - start)
            scores.append(f_of(mask))
        yield [f"`{name}`", *scores, *seconds]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", default=METHODS, help="by default, every method")
    options = arguments.parse_args()
    clips = [labelled(options.data / "scenes" / name, *span) for name, *span in CLIPS.values()]
    header = ["method", *(f"F, {clip}" for clip in CLIPS), *(f"seconds, {clip}" for clip in CLIPS)]
    print_table(header, rows(options.names, clips), "Every batch method, with its masks")


if __name__ == "__main__":
    main()
