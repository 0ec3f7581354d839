"""What the property tests of the scene's stages draw."""

import numpy as np
from hypothesis import strategies as st

from fastbg.scene.frames import Grid

sides, channel_counts = st.sampled_from([1, 2, 3, 5, 8, 13, 16, 37, 70]), st.integers(1, 4)
grids = st.builds(Grid, sides, sides, st.sampled_from([1, 2, 3, 4]))
rngs = st.integers(0, 99).map(np.random.default_rng)


def some_levels(rng, grid, channels, frames=3, missing=0.05):
    shape = frames, channels, grid.height, grid.width
    return rng.integers(9000, 11000, shape, np.uint16) * (rng.random(shape) >= missing)
