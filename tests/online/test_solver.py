import copy

import numpy as np
import pytest

from fastbg.linalg.graphs import FrameGraph, WindowGraph
from fastbg.scene.lighting import Solver
from fastbg.scene.online_solver import BasisLearning, OnlineSolver
from tests.naive import online as naive

pytestmark = pytest.mark.threads

SHAPE, SOLVER = (11, 13), Solver()
PLANTED = np.random.default_rng(0).normal(0, 0.15, (2, *SHAPE))
forms = pytest.mark.parametrize("form", ["closed", "gradient"])


def lit(rng):
    """Return a random mix of the planted patterns, and it with an object on top."""
    light = np.tensordot(rng.normal(size=2), PLANTED, 1).astype(np.float32)
    picture, (y, x) = light.copy(), rng.integers(8, size=2)
    picture[y : y + 3, x : x + 3] += 0.8
    return light, picture


def times(graph, values):
    out = np.zeros_like(values)
    graph.add_neighbours(values, 1.0, out)
    return out


@forms
@pytest.mark.parametrize("modes", [(1,), (2,), (3,), (1, 2, 3)])
def test_each_step_matches_the_equations(form, modes):
    rng, learning = np.random.default_rng(1), BasisLearning(form, modes)
    solver = OnlineSolver.start(SHAPE, learning)
    units = np.eye(PLANTED[0].size, dtype=np.float32).reshape(-1, 1, 1, *SHAPE)
    for _ in range(5):
        before, picture = copy.deepcopy(solver), lit(rng)[1]
        trust = rng.uniform(0.5, 1, SHAPE).astype(np.float32)
        solver.step(picture, trust, SOLVER, learning)

        sizes = SOLVER.neighbours, SOLVER.patch_size, SOLVER.window
        patches = WindowGraph.of(picture[None, None], *sizes)
        adjacency = np.stack([times(patches, unit).ravel() for unit in units], axis=1)
        window = np.concatenate([before.pictures[1:], picture[None]])[:, None]
        past = np.concatenate([before.foregrounds[1:], 0 * picture[None]])[:, None]
        pull = times(FrameGraph.of(window, SOLVER.neighbours), past)[-1, 0]
        bases = {mode: basis.vectors for mode, basis in zip(modes, before.bases, strict=True)}
        sparse, fits = naive.separate(
            picture, trust, bases, adjacency, pull, SOLVER.spatial, SOLVER.temporal
        )
        np.testing.assert_allclose(solver.foregrounds[-1], sparse, atol=1e-5)
        for mode, old, new in zip(modes, before.bases, solver.bases, strict=True):
            expected = naive.move_basis(old.vectors, old.gram, old.cross, *fits[mode], form)
            for ours, theirs in zip((new.vectors, new.gram, new.cross), expected, strict=True):
                np.testing.assert_allclose(ours, theirs, atol=1e-5)


@forms
def test_a_planted_subspace_is_learnt_under_objects(form):
    rng, learning = np.random.default_rng(1), BasisLearning(form)
    solver, errors = OnlineSolver.start(SHAPE, learning), []
    for _ in range(300):
        light, picture = lit(rng)
        found = solver.step(picture, (picture == light).astype(np.float32), SOLVER, learning)
        errors.append(np.linalg.norm(found - light) / np.linalg.norm(light))
    assert np.median(errors[-50:]) < 0.2 < np.median(errors[:5])
