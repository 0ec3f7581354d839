"""Ghosts: objects that rested for so long that the first still holds them.

Where a frame differs from the still, and the outline of the difference is the still's, that frame
votes for a ghost. But so does a plain object that covers a mark on the ground. The rest of the shot
tells the two apart.
"""

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import spread_sample
from fastbg.kernels.filters import dilate
from fastbg.kernels.ghosts import GHOST
from fastbg.kernels.survey import CELL
from fastbg.scene import tuning
from fastbg.scene.comparison import Comparison
from fastbg.scene.detector import Detector
from fastbg.scene.frames import evenly
from fastbg.scene.planes import blurred

#: A place is steady if it changes by less than this share, beyond what the noise explains.
_STEADY_CHANGE = 0.01
#: A frame backs the still if it differs from it in less than this share of a ghost.
_BACKING_SHARE = 0.25
#: With this share of the frames that take a side, the votes for a ghost are conclusive.
_CONCLUSIVE_SHARE = 0.25
#: A frame leaves a seam if it differs from the still around a ghost this many times as much as
#: most frames do. Bare ground would go on into its surroundings.
_SEAM = 2.0
#: A place is calm if the pixels around it differ from the still less often than this.
_CALM_SHARE = 0.02
#: Pixels at which a seam is looked for.
_RIM_PIXELS = 256


def steady_parts(greys: Array, exposures: Array) -> Array:
    """Tell where each picture is as in the one before or after it."""
    greys = greys * np.exp(-exposures[:, :1, None])
    changes = blurred(np.abs(greys[1:] - greys[:-1]) / greys[1:], CELL // 2)
    probes = np.sort(spread_sample(changes, 1000))  # NaN comes last
    quiet = probes[int(tuning.GUESSING.bare_share * np.count_nonzero(probes == probes))]
    same = changes < _STEADY_CHANGE + 2 * quiet
    steady = np.zeros(greys.shape, bool)
    steady[1:] = same
    steady[:-1] |= same
    return steady


def remove_ghosts(sample: Comparison, detector: Detector, steady: Array) -> Array | None:
    """Repair the still where the shot shows what was behind an object in it.

    If it did, return `(n, H, W)`: true where a frame still holds what the still was rid of.
    """
    votes, differences = np.empty((2, len(steady), *sample.levels.shape[2:]), bool)
    certainties = np.empty(len(steady), np.int64)

    def vote(block: slice) -> None:
        evidence = detector.read(sample.at(block), steady[block], planes=["states", "evidence"])
        certainties[block] = (evidence.states * (evidence.states <= GHOST)).max(axis=(1, 2))
        differences[block] = evidence.evidence > int(255 * tuning.OUTLINING.threshold)
        votes[block] = evidence.ghosts().view(bool)

    list(sample.grid.map_batches(vote, len(steady)))
    occupied = _weigh_votes(sample, differences, votes) if _seconded(votes).any() else None
    pending = _seconded(votes)
    if not pending.any():
        return None
    for index in np.argsort(-certainties, kind="stable")[: np.count_nonzero(certainties)]:
        repaired = np.flatnonzero(pending & votes[index] & (sample.levels[index, 0] > 0))
        ys, xs = np.divmod(repaired, pending.shape[1])
        gains = sample.lighting[index][:-1, ys // sample.grid.cell, xs]
        sample.stills[0][:, ys, xs] = sample.levels[index][:, ys, xs] / gains
        pending[ys, xs] = False
    return occupied


def _seconded(votes: Array) -> Array:
    return votes.sum(axis=0, dtype=np.uint8) >= 2


def _weigh_votes(sample: Comparison, differences: Array, votes: Array) -> Array:
    """Annul the votes that the rest of the shot speaks against, and return what is occupied."""
    from scipy import ndimage

    candidates, occupied = _seconded(votes), np.zeros_like(votes)
    grown = candidates.astype(np.uint8)
    dilate(grown, sample.grid.radius, np.int64(1))
    regions, _ = ndimage.label(grown)
    for number, box in enumerate(ndimage.find_objects(regions), 1):
        region, ballots, changed = regions[box] == number, votes[:, *box], differences[:, *box]
        place, rim = region & candidates[box], region & ~candidates[box]
        voters, areas = ballots[:, place].any(axis=1), changed[:, place].sum(axis=1)
        backers = ~voters & (areas < _BACKING_SHARE * np.median(areas[voters]))
        backers &= sample.levels[:, 0][:, *box][:, place].all(axis=1)
        backing = backers[voters | backers]
        if voters.sum() < _CONCLUSIVE_SHARE * len(backing):
            # The ground comes back exactly as it was. An object seldom does.
            voters &= np.count_nonzero(backing[1:] > backing[:-1]) + backing[0] <= 1
            ys, xs = np.nonzero(rim)
            voters &= _seamless(sample, ys + box[0].start, xs + box[1].start)
            ballots[~voters] &= ~region
        # Among leaves or under clouds, the other look is no object, and has to be learnt as well.
        calm = changed[:, rim].sum() < _CALM_SHARE * rim.sum() * len(votes)
        if calm and voters.sum() >= 2:
            occupied[:, *box][~voters] |= place
    return occupied


def _seamless(sample: Comparison, ys: Array, xs: Array) -> Array:
    """Tell which frames show the still at these pixels about as well as most frames do."""
    frames, few = sample, evenly(0, len(ys), _RIM_PIXELS)
    if not len(few):
        return np.ones(len(frames.levels), bool)
    lit = frames.stills[:, :, ys[few], xs[few]] * frames.gains[:, None, None]
    levels = frames.levels[:, :, ys[few], xs[few]]
    errors = (np.abs(levels - lit) * (levels * lit > 0)).mean(axis=1)
    # A seam is long. A few large errors may be the object itself, which has only stepped aside.
    misfits = np.minimum(errors, _SEAM**2 * np.median(errors.mean(axis=1)) + 2).mean(axis=1)
    return misfits <= _SEAM * np.median(misfits) + 1
