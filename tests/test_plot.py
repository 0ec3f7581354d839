import numpy as np
import pytest

import fastbg
from fastbg.datasets import Scene, planted

pyplot = pytest.importorskip("matplotlib.pyplot")
VIDEO = Scene(30, 30, 40).video


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_convergence_shows_the_history():
    result = fastbg.pcp(planted(40, 40, rank=2).matrix)
    axes = fastbg.plot.convergence(result)
    axes.figure.canvas.draw()
    assert list(axes.lines[0].get_ydata()) == [step.residual for step in result.history]


def test_the_spectrum_shows_each_mode_and_rings_the_chosen():
    result = fastbg.cdmd(VIDEO, rank=8, modes=3)
    axes = fastbg.plot.spectrum(result)
    axes.figure.canvas.draw()
    every, ringed = (points.get_offsets() for points in axes.collections)
    np.testing.assert_array_equal(every[:, 1], result.frequencies.imag)
    assert len(ringed) == 3


@pytest.mark.parametrize("name", ["convergence", "spectrum"])
def test_a_result_with_nothing_to_plot_is_refused(name):
    with pytest.raises(fastbg.InputError, match="median"):
        getattr(fastbg.plot, name)(fastbg.median(VIDEO))
