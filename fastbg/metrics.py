"""The measures of the CDnet benchmark, from pixel counts that add across chunks and videos."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import real_array
from fastbg.errors import InputError

#: CDnet's labels. Shadow counts as background; the two between it and motion are not scored.
STATIC, SHADOW, OUTSIDE_ROI, UNKNOWN, MOTION = 0, 50, 85, 170, 255
MEASURES = ("recall", "specificity", "fpr", "fnr", "pwc", "precision", "f_measure")
#: Pixels scored at once, so that the temporaries stay in cache.
_BLOCK = 2**18


@dataclass(frozen=True)
class Score:
    """Pixel counts, and the measures that follow from them. Add scores to pool their counts.

    No measure is ever NaN. With nothing to find, recall is 1; with nothing found either,
    so are precision and F.

    Attributes:
        hits: Foreground found (true positives).
        false_alarms: Background taken for foreground (false positives).
        misses: Foreground not found (false negatives).
        rejections: Background left alone (true negatives).

    Examples:
        >>> pooled = fastbg.metrics.Score(hits=2, misses=1) + fastbg.metrics.Score(hits=1)
        >>> pooled.recall, pooled.precision
        (0.75, 1.0)
    """

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    rejections: int = 0

    def __add__(self, other: Score) -> Score:
        return Score(
            self.hits + other.hits,
            self.false_alarms + other.false_alarms,
            self.misses + other.misses,
            self.rejections + other.rejections,
        )

    @property
    def pixels(self) -> int:
        """How many pixels were scored."""
        return self.hits + self.false_alarms + self.misses + self.rejections

    @property
    def recall(self) -> float:
        """The share of the foreground that was found."""
        return 1 - self.fnr

    @property
    def specificity(self) -> float:
        """The share of the background that was left alone."""
        return 1 - self.fpr

    @property
    def fpr(self) -> float:
        """The false positive rate: the share of the background taken for foreground."""
        return self.false_alarms / max(self.false_alarms + self.rejections, 1)

    @property
    def fnr(self) -> float:
        """The false negative rate: the share of the foreground that was missed."""
        return self.misses / max(self.hits + self.misses, 1)

    @property
    def pwc(self) -> float:
        """The percentage of wrong classifications."""
        return 100 * (self.false_alarms + self.misses) / max(self.pixels, 1)

    @property
    def precision(self) -> float:
        """The share of what was found that is foreground."""
        found = self.hits + self.false_alarms
        return self.hits / found if found else float(self.misses == 0)

    @property
    def f_measure(self) -> float:
        """The harmonic mean of precision and recall."""
        errors = self.false_alarms + self.misses
        return 2 * self.hits / (2 * self.hits + errors) if errors else 1.0

    def measures(self) -> dict[str, float]:
        """Return CDnet's seven measures by name."""
        return {name: getattr(self, name) for name in MEASURES}


def score(masks: ArrayLike, truth: ArrayLike) -> Score:
    """Count how masks agree with the truth.

    Args:
        masks: Of any shape. Booleans, 0 and 1, or 8-bit values in which those above 127 are
            foreground, so that the shadow labels of CDnet (50) and OpenCV (127) are not.
        truth: Of the same shape. Booleans, 0 and 1, or CDnet's labels: 255 is foreground,
            0 and 50 are background, and 85 and 170 are not scored.

    Examples:
        >>> fastbg.metrics.score(masks=[1, 1, 0, 0, 1], truth=[255, 50, 255, 0, 170])
        Score(hits=1, false_alarms=1, misses=1, rejections=1)
    """
    found, labels = real_array(masks, "the mask"), real_array(truth, "the truth")
    if found.shape != labels.shape:
        raise InputError(
            f"the masks have shape {found.shape} and the truth {labels.shape}; "
            "pass the same frames of each, at the same size"
        )
    found, labels = found.reshape(-1), labels.reshape(-1)
    motion, threshold = _motion_label(labels), threshold_for(found)
    total = Score()
    for start in range(0, found.size, _BLOCK):
        block, known = found[start : start + _BLOCK], labels[start : start + _BLOCK]
        moving = known == motion
        static = known <= SHADOW if motion == MOTION else known == 0
        total += _count(foreground(block, threshold), moving, static)
    return total


def threshold_for(masks: Array) -> float:
    """Return what an object's value exceeds, in masks of booleans, of 0 to 1, or of 8 bits."""
    return 127 if masks.dtype != bool and np.fmax.reduce(masks, axis=None) > 1 else 0.5


def foreground(mask: Array, threshold: float) -> Array:
    """Return a mask as C-ordered booleans."""
    return np.ascontiguousarray(mask if mask.dtype == bool else mask > threshold)


def mean_measures(measures: Iterable[dict[str, float]]) -> dict[str, float]:
    """Average `Score.measures()` of several videos, or the means of several categories."""
    rows = list(measures)
    if not rows:
        raise InputError("there are no scores to average; score at least one video")
    return {name: sum(row[name] for row in rows) / len(rows) for name in MEASURES}


def _motion_label(labels: Array) -> int:
    highest = labels.max()
    if highest not in (1, STATIC, SHADOW, OUTSIDE_ROI, UNKNOWN, MOTION):
        raise InputError(
            f"the truth's highest value is {highest}, which is not a label; "
            "pass booleans, or CDnet's labels (0, 50, 85, 170 and 255)"
        )
    return 1 if highest == 1 else MOTION


def _count(found: Array, moving: Array, static: Array) -> Score:
    hits, false_alarms = np.count_nonzero(found & moving), np.count_nonzero(found & static)
    return Score(
        int(hits),
        int(false_alarms),
        int(np.count_nonzero(moving) - hits),
        int(np.count_nonzero(static) - false_alarms),
    )
