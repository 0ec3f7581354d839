"""Generated videos and matrices whose truth is known."""

from fastbg.datasets.planted import Planted, planted
from fastbg.datasets.scene import KINDS, Scene

__all__ = ["KINDS", "Planted", "Scene", "planted"]
