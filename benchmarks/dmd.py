"""cdmd beside PyDMD's CDMD, and with its masks beside MOG2."""

import warnings

import numpy as np

import fastbg
from benchmarks.harness import labelled, mog2_masks, parser, peak_bytes, print_table, race
from fastbg.datasets import Scene
from fastbg.metrics import score


def pydmd_still(video, **options):
    """Return the slowest mode of PyDMD's CDMD, times its amplitude."""
    from pydmd import CDMD

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = CDMD(**options).fit(video.reshape(len(video), -1).T.astype(float))
    slowest = abs(np.log(model.eigs.astype(complex))).argmin()
    return (model.modes[:, slowest] * model.amplitudes[slowest]).real.reshape(video.shape[1:])


def still_rows(video, f_measure):
    jobs = {
        "fastbg.cdmd": lambda: fastbg.cdmd(video).still,
        "fastbg.dmd": lambda: fastbg.dmd(video).still,
        "PyDMD CDMD": lambda: pydmd_still(video),
        "PyDMD CDMD, single pixels": lambda: pydmd_still(video, compression_matrix="sample"),
    }
    scores = {name: f_measure(fastbg.segment(video, job())) for name, job in jobs.items()}
    seconds = race(jobs, rounds=5)
    for name, job in jobs.items():
        ratio = seconds[name] / seconds["fastbg.cdmd"]
        yield name, 1000 * seconds[name], ratio, peak_bytes(job) / 2**20, scores[name]


def mask_rows():
    for colour in True, False:
        scene = Scene(200, 720, 1280, colour=colour)
        jobs = {
            "cdmd": lambda video=scene.video: fastbg.cdmd(video).mask,
            "MOG2": lambda video=scene.video: mog2_masks(video),
        }
        scores = [score(job(), scene.mask).f_measure for job in jobs.values()]
        ours, theirs = race(jobs).values()
        yield "colour" if colour else "grey", 200 / ours, 200 / theirs, theirs / ours, *scores


def main():
    highway = parser(__doc__).parse_args().data / "scenes" / "highway"
    video, f_measure = labelled(highway, 800, 1000)
    print_table(
        ["", "ms", "times cdmd's", "peak MiB", "F by fastbg.segment"],
        still_rows(np.ascontiguousarray(video[..., 1]), f_measure),
        "The still image of 200 grey frames of 320x240 (highway)",
    )
    print_table(
        ["", "cdmd frames/s", "MOG2 frames/s", "ratio", "cdmd F", "MOG2 F"],
        mask_rows(),
        "Masks of 200 generated frames of 1280x720",
    )


if __name__ == "__main__":
    main()
