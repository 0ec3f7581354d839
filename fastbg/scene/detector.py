"""The one decision: which differences from the background are objects, shadows or ghosts."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.jit import thread_count
from fastbg.kernels.blocks import PIXEL, SCALES
from fastbg.kernels.ghosts import GHOST, SEED
from fastbg.kernels.outline import OBJECT, SHADOW
from fastbg.kernels.regions import cover
from fastbg.kernels.seeds import Baseline, score_blocks
from fastbg.kernels.windows import Lengths, ScoredBlocks, label_frames
from fastbg.scene import tuning
from fastbg.scene.appearance import PLACE, Appearance
from fastbg.scene.comparison import Comparison
from fastbg.scene.frames import Grid, Scale, evenly
from fastbg.scene.noise import Noise

#: The frames that the noise is guessed from.
GUESS_FRAMES = 24
#: The most threads among which the windows of one frame are shared. Each fills its own pictures.
_MOST_SHARES = 4
#: The tolerances that the sensitivity divides.
_TOLERANCES = "deviations", "shade", "floor", "contrast_share"


class Evidence(NamedTuple):
    """What a detector finds in some frames. Planes that were not asked for have no rows."""

    states: Array  #: `(n, H, W)`, as named in `kernels.ghosts`
    evidence: Array  #: `(n, H, W)`, from 0 to 255 in the windows around seeds, and else 0
    labels: Array  #: `(n, H, W)`, as named in `kernels.outline`
    summaries: Array  #: as in `kernels.blocks`
    scores: Array  #: of each block, as in `kernels.seeds`
    radius: int

    def _covered(self, highest: int, margin: int) -> Array:
        covered = np.empty_like(self.states)
        cover(self.states, highest, margin, covered)
        return covered

    def hidden(self) -> Array:
        """Return 1 where the still is not to be seen: on and around objects and ghosts."""
        return self._covered(SEED, int(tuning.LEARNING.margin * self.radius))

    def ghosts(self) -> Array:
        """Return 1 on and around ghosts."""
        return self._covered(GHOST, 2 * self.radius)


class Detector(NamedTuple):
    """What it takes for a difference to count, in each block of a scene."""

    baseline: Baseline
    lengths: Lengths
    quantum: float
    sensitivity: float
    spot_weight: float
    light_error: float
    ghost_margin: float
    smear: float = tuning.WEIGHING.smear

    @classmethod
    def of(
        cls,
        noise: Noise,
        appearance: Appearance,
        grid: Grid,
        scale: Scale,
        sensitivity: float = 1.0,
        *,
        mended: bool = False,
        youth: float = 0.0,
        shakiness: float = 0.0,
    ) -> Detector:
        """Derive it for a still that may be `mended` of ghosts.

        `youth` is 1 for a model that has only begun to learn, and `shakiness` if the camera moves.
        """
        rule, variances, quantum = tuning.FLOORS, noise.floored(scale), scale.quantum
        white = np.interp(
            noise.whiteness(appearance, grid.block, scale), tuning.CODED_TO_WHITE, (0, 1)
        )
        bursts = rule.ringing * appearance.detail + (rule.burst * quantum) ** 2
        bursts = np.minimum(bursts, (rule.most_burst * quantum) ** 2)
        bursts = (1 - white) * (youth * bursts + (rule.drift * quantum * (1 + scale.halved)) ** 2)
        shake = shakiness * rule.shake * (1 + rule.few_views / noise.counts)
        added = (bursts + shake * appearance.detail).astype(np.float32)
        # Where a doubtful lighting excuses much, too little noise is learnt.
        places = np.sort(variances[:, ::PLACE, ::PLACE].reshape(len(variances), -1))
        variances = np.maximum(
            variances, np.minimum(places[:, places.shape[1] // 4, None, None], 4 * variances)
        )
        # What seems to sway before a moving camera is its edges, and `shake` allows for those.
        sway = noise.sway(scale) ** np.float32(1 - shakiness)
        baseline = Baseline(variances, variances * sway + added, *appearance[:3])
        between = np.maximum(noise.between, np.float32((rule.pixel * quantum) ** 2 + 1))
        spots, pixels = baseline.clutter[-1], baseline.variances[PIXEL * (len(variances) // 3)]
        np.minimum(spots, between, out=spots)
        np.minimum(pixels, tuning.SWARMS.allowance * between, out=pixels)
        # The largest of a block's spots in white noise, in their deviations.
        peak = 0.88 * math.sqrt(2 * math.log(grid.block**2 * (1 + scale.halved)))
        weights = tuning.SEEDING.spot_weight, tuning.GROUPING.seed / (tuning.WHITE_SPOT / peak - 1)
        return cls(
            baseline,
            Lengths(grid.radius, appearance.dark, appearance.span, float(scale.white)),
            float(quantum),
            float(sensitivity),
            float(np.interp(white, (0, 1), weights)),
            tuning.SEEDING.light_error * (1 + youth**rule.light_pace * (rule.unknown_light - 1)),
            tuning.SETTLED_GHOST if mended else tuning.VOTING.margin,
        )

    def read(
        self,
        frames: Comparison,
        allowed: Array | None = None,
        *,
        ghosts: bool = True,
        planes: Collection[str] = ("labels",),
    ) -> Evidence:
        """Find objects and `ghosts` where they are `allowed`, and keep the named `planes`."""
        count, grid = len(frames.levels), frames.grid
        summaries = frames.summaries()
        scores = np.empty((count, *grid.blocks), np.uint8)
        disturbances = np.empty((count, len(SCALES), 2), np.float32)
        score_blocks(
            summaries,
            frames.lighting,
            frames.gains,
            grid.block,
            self.quantum,
            self.sensitivity,
            self.baseline,
            tuning.SEEDING._replace(spot_weight=self.spot_weight, light_error=self.light_error),
            disturbances,
            scores,
        )
        allowed = np.empty((count, 0, 0), bool) if allowed is None else allowed
        lowered = {name: getattr(tuning.WEIGHING, name) / self.sensitivity for name in _TOLERANCES}
        shares = min(max(thread_count() // count, 1), _MOST_SHARES)
        states, evidence, found = (
            np.empty((count * shares, grid.height * (name in planes), grid.width), np.uint8)
            for name in Evidence._fields[:3]
        )
        label_frames(
            frames.lit,
            ScoredBlocks(summaries, scores, disturbances, allowed),
            self.baseline,
            frames.gains,
            self.lengths,
            tuning.GROUPING._replace(companion=tuning.GROUPING.companion / self.sensitivity),
            tuning.WEIGHING._replace(**lowered, smear=self.smear / self.sensitivity),
            tuning.VOTING._replace(margin=self.ghost_margin if ghosts else math.inf),
            tuning.SHADING,
            tuning.OUTLINING,
            states,
            evidence,
            found,
        )
        if shares > 1:
            states, evidence, found = _joined(shares, states, evidence, found)
        return Evidence(states, evidence, found, summaries, scores, grid.radius)


def _joined(shares: int, *planes: Array) -> tuple[Array, Array, Array]:
    """Lay each frame's shares of the windows over each other, as the kernel does with windows."""
    states, evidence, labels = (p.reshape(len(p) // shares, shares, *p.shape[1:]) for p in planes)
    labels = np.bitwise_or.reduce(labels, axis=1)
    np.copyto(labels, OBJECT, where=labels == OBJECT | SHADOW)
    return states.max(axis=1), evidence.max(axis=1), labels


def guess_noise(sample: Comparison, appearance: Appearance, *, even: bool = False) -> Noise:
    """Do `Noise.guess` on a sample."""
    few = sample.at(evenly(0, len(sample.levels), GUESS_FRAMES))
    return Noise.guess(few.summaries(), few.visible(), appearance, even=even)


def refit_noise(
    noise: Noise,
    guess: Noise,
    sample: Comparison,
    appearance: Appearance,
    occupied: Array | None = None,
) -> tuple[Noise, Array]:
    """Learn the noise anew without the objects, and what is `occupied`. Return where those are."""
    scale = sample.scale
    detector = Detector.of(noise, appearance, sample.grid, scale, tuning.LEARNING.sensitivity)
    hidden = np.empty_like(sample.levels[:, 0], np.uint8)
    summaries = np.empty((len(hidden), *noise.variances.shape), np.float32)

    def look(batch: slice) -> None:
        evidence = detector.read(sample.at(batch), ghosts=False, planes=["states"])
        hidden[batch], summaries[batch] = evidence.hidden(), evidence.summaries
        if occupied is not None:
            hidden[batch] |= occupied[batch]

    list(sample.grid.map_batches(look, len(hidden)))
    learnt = noise.learnt(summaries, sample.visible(hidden), scale, memory=1)
    return learnt.restrained(guess, scale), hidden
