"""The ADMM methods reach what their twins, a convex solver and pyrpca reach."""

import functools

import numpy as np
import pytest

import fastbg
from fastbg.datasets import Scene, planted
from fastbg.methods.ellp_tv import ellp_rule
from fastbg.methods.gamma_rpca import gamma_rule
from fastbg.methods.wnnm import wnnm_rule
from tests.naive import solvers as naive
from tests.naive.convex import minimum
from tests.naive.objectives import objective

pytestmark = pytest.mark.usefixtures("one_blas_thread")

CLIP = Scene(24, 30, 40, colour=False, **fastbg.datasets.KINDS["clouds"]).video / 255
MATRIX_METHODS = ["pcp", "truncated_rpca", "wnnm", "gamma_rpca", "ellp_tv"]


def tiny():
    rng = np.random.default_rng(0)
    still = rng.uniform(0.3, 0.6, (4, 5)) * np.linspace(0.8, 1.2, 6)[:, None, None]
    return still + rng.normal(0, 0.02, still.shape) + 0.4 * (rng.random(still.shape) < 0.1)


@functools.cache
def twin_of(name, **options):
    return getattr(naive, name)(CLIP, **options)


def apart(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in [*MATRIX_METHODS, "trpca", "strpca_admm"]),
        ("wnnm", {"weight": 0.01}),
        ("ellp_tv", {"tv": 0, "p": 0.5, "gamma": 0.02}),
        ("ellp_tv", {"penalty": "nuclear"}),
        ("trpca", {"sparsity": 1, "shrink_mean": True}),
        ("strpca_admm", {"spatial": 0}),
        ("strpca_admm", {"temporal": 0}),
        ("strpca_admm", {"sparsity": 1, "shrink_mean": True}),
        ("strpca_admm", {"sparsity": 1, "tensor": False}),
    ],
    ids=str,
)
def test_matches_its_twin(name, options, dtype):
    result = getattr(fastbg, name)(CLIP.astype(dtype), data_range=1, **options)
    twin = twin_of(name, **options)
    assert result.converged
    assert result.background.dtype == dtype
    # The twin's copies of F take another path to the minimum, and both stop a little short of it.
    assert apart(result.background, twin) < (1e-2 if name == "strpca_admm" else 3e-3)
    ours, theirs = (objective(name, result.parameters, CLIP, b) for b in (result.background, twin))
    assert ours == pytest.approx(theirs, rel=1e-3)


GRAPHS = {"spatial": 0.9, "temporal": 1.5}


@pytest.mark.parametrize(
    ("name", "options", "terms"),
    [
        ("trpca", {"sparsity": 1}, {"tensor": True, "shrink_mean": False}),
        ("trpca", {"sparsity": 1, "shrink_mean": True}, {"tensor": True}),
        ("strpca_admm", {"sparsity": 1}, {"tensor": True, "shrink_mean": False, **GRAPHS}),
        ("strpca_admm", {"sparsity": 1, "shrink_mean": True}, {"tensor": True, **GRAPHS}),
        ("strpca_admm", {"tensor": False}, GRAPHS),
        ("pcp", {"rho": 1.05}, {}),
        ("ellp_tv", {"penalty": "nuclear", "rho": 1.05}, {"tv": 0.1}),
    ],
    ids=str,
)
def test_reaches_the_minimum_of_a_convex_solver(name, options, terms):
    x = tiny()
    result = getattr(fastbg, name)(x, data_range=1, tol=1e-8, **options)
    least, _ = minimum(x, result.parameters["lam"], **terms)
    assert objective(name, result.parameters, x, result.background) == pytest.approx(
        least, rel=2e-5
    )


@pytest.mark.parametrize(("name", "terms"), [("pcp", {}), ("trpca", {"tensor": True})])
def test_missing_values_drop_out_of_the_objective(name, terms):
    x = tiny()
    x[np.random.default_rng(1).random(x.shape) < 0.15] = np.nan
    options = {"shrink_mean": True} if terms else {}
    result = getattr(fastbg, name)(x, sparsity=1, data_range=1, tol=1e-8, rho=1.05, **options)
    filled = np.where(np.isnan(x), result.background, x)
    ours = objective(name, result.parameters, filled, result.background)
    assert ours == pytest.approx(minimum(x, result.parameters["lam"], **terms)[0], rel=1e-4)


def test_the_printed_constants_of_strpca_can_be_expressed():
    frames, height, width = CLIP.shape
    lam = 1 / np.sqrt(max(CLIP.shape))
    result = fastbg.strpca_admm(
        CLIP,
        sparsity=lam * np.sqrt(max(height, width) * frames),
        spatial=0.9 / lam,
        temporal=1.5 / lam,
        shrink_mean=True,
        mu0=0.01,
        mu_max=10,
        tol=1e-3,
        data_range=1,
    )
    assert result.parameters["lam"] == pytest.approx(lam)
    assert [record.mu for record in result.history[:2]] == pytest.approx([0.01, 0.012])
    assert max(record.mu for record in result.history) <= 10
    # Its lam is so high that the background keeps the whole video.
    assert apart(result.background, CLIP) < 2e-3


def test_pcp_agrees_with_pyrpca():
    pyrpca = pytest.importorskip("pyrpca")
    columns = naive.matrix(CLIP)
    theirs, _ = pyrpca.rpca_pcp_ialm(columns, len(columns) ** -0.5, tol=1e-4, verbose=False)
    assert apart(naive.matrix(fastbg.pcp(CLIP).background), theirs) < 3e-3


@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in MATRIX_METHODS), ("truncated_rpca", {"rank": 12})],
    ids=str,
)
def test_recovers_a_planted_matrix(name, options):
    matrix, low_rank, sparse = planted(400, 400, rank=12, corrupt=0.08)
    result = getattr(fastbg, name)(matrix, **options)
    assert apart(result.background, low_rank) < 1e-6
    assert apart(result.foreground, sparse) < 1e-6
    assert result.history[-1].rank == 12


@pytest.mark.parametrize("name", MATRIX_METHODS)
def test_errors_that_outweigh_the_matrix_do_not_become_its_rank(name):
    _, low_rank, sparse = planted(120, 150, rank=3, corrupt=0.05)
    result = getattr(fastbg, name)(low_rank + 50 * sparse, tol=1e-9)
    assert apart(result.background, low_rank) < 1e-5


@pytest.mark.parametrize("name", MATRIX_METHODS)
def test_weak_components_of_a_plain_matrix_are_kept(name):
    rng = np.random.default_rng(0)
    low_rank = rng.random((120, 4)) @ rng.random((4, 150))  # its first component dwarfs the rest
    result = getattr(fastbg, name)(low_rank + planted(120, 150, corrupt=0.05).sparse / 10)
    assert apart(result.background, low_rank) < 1e-6


@pytest.mark.parametrize("shape", [(150, 90), (90, 150)])
def test_a_tight_tolerance_is_delivered_through_huge_errors(shape):
    _, low_rank, sparse = planted(*shape, rank=3, corrupt=0.05)
    assert apart(fastbg.pcp(low_rank + 50 * sparse, tol=1e-13).background, low_rank) < 1e-10


@pytest.mark.parametrize(
    ("rule", "penalty"),
    [
        (lambda s, t: wnnm_rule(s, t, 2.0), lambda x: 2 * np.log(x)),
        (lambda s, t: gamma_rule(s, t, 0.5), lambda x: 1.5 * x / (0.5 + x)),
    ],
)
def test_a_rule_lands_on_a_local_minimum_of_its_penalty(rule, penalty):
    grid = np.linspace(1, 9, 800_001)
    best = grid[np.argmin(0.7 * penalty(grid) + (grid - 4) ** 2 / 2)]
    assert rule(np.array([4.0, 0.5]), 0.7) == pytest.approx([best, 0], abs=1e-4)


def test_the_ellp_weight_is_the_slope_of_its_penalty():
    def penalty(s):
        return 3 * np.log2(1 + (s / 3) ** 0.8)

    slope = (penalty(2 + 1e-6) - penalty(2 - 1e-6)) / 2e-6
    shrunk = ellp_rule(np.array([5.0, 4.0]), 0.5, np.array([2.0, 0.0]), p=0.8, gamma=3)
    assert shrunk == pytest.approx([5 - 0.5 * slope, 0])
