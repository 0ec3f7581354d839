"""The detector's tuned constants, in the order in which a frame meets them.

A deviation is a standard deviation of the noise at the scale in hand, a quantum is one step of the
video's values, and the detail of a place is the mean squared step between the still's pixels there.
"""

from typing import NamedTuple

from fastbg.kernels.evidence import Weighing
from fastbg.kernels.ghosts import Voting
from fastbg.kernels.lighting import Outliers
from fastbg.kernels.outline import Outlining
from fastbg.kernels.seeds import Seeding
from fastbg.kernels.shadows import Shading
from fastbg.kernels.windows import Grouping


class Guessing(NamedTuple):
    """The first guess of the noise, which is made without masks."""

    #: Even in a crowd a block is bare for this share of the time, and no scale's variance is more
    #: than so many times that of its pixels then.
    bare_share: float = 0.08
    over_bare: float = 3.0
    #: A variance is at most this many times that of its surroundings, for an object that lingers,
    over_surroundings: float = 4.0
    #: and this many times that of the quieter of so many places that look alike, for a busy lane.
    over_alike: float = 3.5
    alike: float = 24
    #: In those looks, the weight of the log of the texture, whose steps count from this share of
    #: the span. Brightness is in spans.
    texture_weight: float = 0.3
    plain_step: float = 0.01


class Swarms(NamedTuple):
    """Specks that are in nearly every block, in nearly every frame."""

    #: The frames that are searched for them.
    frames: int = 3
    #: Pixels along the smallest square that is sure to hold some.
    side: int = 32
    #: Three in four squares within this reach are so skewed. Foam and glitter are patchier.
    skew: float = 0.85
    reach: int = 10
    #: A speck's outline allows this many times the variance between the specks.
    allowance: float = 3.0


class NoiseLearning(NamedTuple):
    """Learning the noise where no object is."""

    #: Objects are hidden at this sensitivity, with a margin of so many radii for their faint parts.
    sensitivity: float = 1.15
    margin: float = 3.0
    #: Deviations. What strays further counts as this far, since it may be a missed object.
    clip: float = 6.0
    #: A block's variance outgrows its guess at most this many times as much as those around it.
    growth: float = 9.0
    #: Online, what scores less than this in a place that sways, and hides less than this share of
    #: its surroundings, is learnt as noise.
    stirring: float = 20.0
    stirring_share: float = 0.4
    #: What scores less than this may be drift, and is not held for long.
    weak: float = 10.0


class Floors(NamedTuple):
    """What is added to the noise that was learnt."""

    #: The least deviation of a block's mean and of a pixel, in quanta: codecs drift by that much.
    mean: float = 0.5
    pixel: float = 0.8
    #: They keep colour this many times worse.
    chroma: float = 2.5
    #: In coded video, a seed must also pass a drift of so many quanta.
    drift: float = 0.4
    #: A young model has yet to see a keyframe. It expects this deviation in quanta, and this share
    #: of the detail as variance, up to so many quanta.
    burst: float = 0.7
    ringing: float = 0.02
    most_burst: float = 2.5
    #: Nor does it know the patterns of the light, whose error is so many times larger. It learns
    #: those this many times as fast.
    unknown_light: float = 8.0
    light_pace: float = 12.0
    #: The share of the detail that resampling adds to the variance, while the camera moves. It
    #: is twice that where only so many frames were seen.
    shake: float = 0.02
    few_views: float = 32.0
    #: A place sways if the variance within so many blocks is this many times that of the scene's
    #: quiet places. Leaves and waves have heavy tails, so its variance counts up to so many times.
    sway_reach: float = 12
    sway: float = 3.5
    most_sway: float = 6.5


GUESSING, SWARMS, LEARNING, FLOORS = Guessing(), Swarms(), NoiseLearning(), Floors()

OUTLIERS = Outliers(
    # A cell has a quarter of its say in the lighting at this many times the change that this
    # share of the frame's cells stay within. So a steady light does not take in faint objects.
    spreads=2.7,
    share=0.85,
    # The bounds of that, in log brightness.
    least=0.002,
    most=0.15,
    # A beam is a change this large that the patterns leave, by the same measure at this share.
    beam=0.7,
    beam_share=0.965,
)

SEEDING = Seeding(
    # A probe is under an object if its mean is off by so many quanta, and by this share of the
    # root mean square of its pixels. A blur or a tremor keeps the mean.
    covered_quanta=2.0,
    covered_share=0.6,
    # A disturbance of edges counts this many times, since a few edges take most of it.
    edge_gain=2.5,
    # The shares that may be fitted wrongly: of the change of light at a place, of its slope there,
    # of its mean size over the frame, and of the exposure's.
    light_error=0.15,
    slope_error=0.35,
    uneven_error=0.5,
    exposure_error=0.02,
    # The share of those variances, and of a disturbance, that shows in colour.
    chroma_share=0.15,
    # The weight of a spot against a block in coded video, whose spots have heavy tails.
    spot_weight=1.7,
    # Scores are divided by the mean ripple within so many blocks, which counts up to this.
    ripple_reach=7.0,
    most_ripple=3.0,
)
#: In white noise a spot is a seed at this many of its own deviations: once in 10,000 frames by
#: chance. Noise counts as coded, and as white, at these values of `Noise.whiteness`.
WHITE_SPOT, CODED_TO_WHITE = 6.1, (0.3, 0.6)

GROUPING = Grouping(
    # The scores that some block of a group must pass, and that all must.
    seed=7.5,
    body=3.5,
    # Somewhere an object falls within two blocks by this share of its contrast, or by this share
    # of the brightness. A light does not.
    steepness=0.6,
    edge=0.3,
    # The tolerances by which a block must differ to be in a window, and to keep a spot there.
    body_tolerances=1.0,
    spot_tolerances=3.0,
    # A seed has this share of its group's contrast. Fainter ones are reflections and halos.
    companion=0.15,
    # The blurred evidence of a seed that is large enough to be smoothed.
    seed_evidence=0.66,
)

WEIGHING = Weighing(
    # A pixel is tolerated within these deviations,
    deviations=3.0,
    # and within these shares of its brightness and of the span, for soft shadows and ringing,
    shade=0.11,
    floor=0.03,
    # with this many times the floor for colour.
    chroma=1.9,
    # The floor is at least this share of the contrast; see `SMEAR`.
    smear=0.0,
    # Objects cause shade and floor. So where this share of the window's contrast is less than they
    # are, they shrink by the square of that.
    contrast_share=0.24,
    # Brightness counts from this share of the span below the darkest thing known.
    pedestal=0.07,
    # Below this contrast, in deviations, blurred pixels count too: from this share of the
    # contrast on, which is near a sharp edge's own place.
    faint=12.0,
    blurred_share=0.35,
    # The graph's edges are cut by steps of the tolerance and so many deviations, but not by less
    # than this share of the brightness.
    guide_noise=2.0,
    least_step=0.033,
)
#: The share of their contrast that objects leave in the background of another method.
SMEAR = 0.09

VOTING = Voting(
    # How much more of a ghost's outline lies in the still than in the frame, from 0 to 1.
    margin=0.13,
    # An outline counts only where the evidence outside it is below this. Elsewhere it may follow
    # the ground's own edge and has this vote, since a repair up to it would leave a seam.
    clear=0.31,
    unclear=-0.2,
    # Outline, in radii, that dilutes a verdict, since a short outline proves little.
    prior_outline=16.0,
    # An object brings this share of the steps along its outline. What ends only at the still's own
    # edges is a light on one surface, or those edges trembling.
    novel=0.32,
)
#: The margin once a still is mended. Then a plain object over a marking is likelier than a ghost.
SETTLED_GHOST = 0.3

SHADING = Shading(
    # A patch may shift in colour by this share of the brightness, and of the colour that it loses.
    tint=0.08,
    fading=0.5,
    # The most by which the lost share of the light differs between neighbours in a patch.
    unevenness=0.055,
    # What has lost this much more than the patch is no part of it. A shadow's object has that on
    # this share of its area, or the patch is cut off and keeps so much texture.
    darker=0.12,
    caster=0.1,
    lone_texture=0.05,
    # Relative steps below this are no texture.
    plain=0.02,
    # The log odds of a shadow for each unit of the `Cues`: a logistic regression on the labelled
    # scenes, rounded, with the bias lowered since a lost part is worse than a kept shadow.
    texture=1.8,
    exposed=3.5,
    flat=1.4,
    below=2.5,
    aside=1.8,
    depth=-2.0,
    size=0.3,
    bias=-2.3,
)

OUTLINING = Outlining(
    # The evidence above which a pixel is foreground.
    threshold=0.455,
    # The longest edge of the graph that smooths the evidence, in radii.
    longest_edge=4.0,
    # A hole with less evidence than this shows the background, and stays.
    bare=0.05,
)
