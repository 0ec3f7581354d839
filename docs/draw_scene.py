"""Draws scene.png beside this file: a generated frame, and strpca's still image and mask."""

from pathlib import Path

import fastbg
from fastbg.datasets import Scene
from fastbg.pictures import preview

scene = Scene(150, 480, 640, shadow=0.3, foliage=0.5)
result = fastbg.strpca(scene.video)
Path(__file__).with_name("scene.png").write_bytes(preview(scene.video, result.still, result.mask))
