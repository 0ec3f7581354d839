"""A picture of the empty scene, made like the frames of the video that it is for."""

import os

import numpy as np
from numpy.typing import ArrayLike

from fastbg._core.arrays import Array
from fastbg._core.clip import real_array
from fastbg.errors import InputError
from fastbg.io.reader import greyed, resized
from fastbg.io.source import Source


def still_for(source: Source, like: Array, given: ArrayLike | str | os.PathLike[str]) -> Array:
    """Return a picture, or that in a file, with the size, channels and units of a frame."""
    if isinstance(given, str | os.PathLike):
        from fastbg.io.images import read_image

        name, picture = os.fspath(given), read_image(given)
    else:
        name, picture = "the still", real_array(given, "the still")
    size = like.shape[1::-1]
    if picture.ndim not in (2, 3) or picture.shape[1::-1] not in (size, source.full_size):
        expected = "{}x{}".format(*source.full_size or size)
        found = "x".join(map(str, picture.shape[1::-1]))
        raise InputError(f"{name}: is {found}, and the video is {expected}; take it at that size")
    picture, frame = np.atleast_3d(resized(picture, size)), np.atleast_3d(like)
    if picture.shape != frame.shape:
        seen = frame.shape[2] - (source.depth is not None)
        picture = (
            picture[..., :seen] if picture.shape[2] >= seen > 1 else greyed(picture)[..., None]
        )
        picture = np.broadcast_to(picture, (*frame.shape[:2], seen))
    stored, picture = picture.dtype, picture.astype(np.result_type(frame.dtype, np.float32))
    if stored.kind == "u" and stored != frame.dtype:  # as a viewer saves a deep stack's picture
        ours, theirs = (
            np.nanpercentile(p, (10, 90)) for p in (picture, frame[..., : picture.shape[2]])
        )
        picture[:] = (picture - ours[0]) * (np.ptp(theirs) / (np.ptp(ours) or 1)) + theirs[0]
    unknown = [(0, 0), (0, 0), (0, frame.shape[2] - picture.shape[2])]
    return np.pad(picture, unknown, constant_values=np.nan).reshape(like.shape)
