"""Small generated films, and the files that hold them."""

from fractions import Fraction

import av
import numpy as np


def crossing(frames=40, height=48, width=64, seed=0):
    """Return a noisy colour clip that a bright square crosses again and again, and its masks."""
    rng = np.random.default_rng(seed)
    ramp = np.add.outer(np.arange(height), np.arange(width))[..., None] * [0.5, 0.3, 0.2]
    video = 50 + ramp + rng.normal(0, 6, (height, width, 1))
    video = video + rng.normal(0, 1.5, (frames, height, width, 3))
    masks = np.zeros((frames, height, width), bool)
    for t in range(frames):
        left = 3 * t % (width - 10)
        masks[t, height // 3 : height // 3 + 10, left : left + 10] = True
    video[masks] = 240, 220, 60
    return video.clip(0, 255).astype(np.uint8), masks


def write_video(path, video, codec="ffv1", pixels="bgr0", *, times=None, rotation=0, **options):
    """Encode frames, by default without loss and at 25 a second. `times` are in seconds."""
    times = np.arange(len(video)) / 25 if times is None else times
    muxer = options.pop("muxer", {})
    with av.open(str(path), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, rate=25, options=options)
        context = stream.codec_context
        context.height, context.width = video[0].shape[:2]
        context.pix_fmt = pixels
        tick = Fraction(1, 25 if str(path).endswith((".avi", ".mpg")) else 1000)
        context.time_base = tick
        if rotation:
            stream.set_display_rotation(rotation)
        for image, time in zip(video, times, strict=True):
            layouts = ("gray", "rgb24") if image.dtype == np.uint8 else (pixels, "rgb48le")
            frame = av.VideoFrame.from_ndarray(image, layouts[image.ndim - 2])
            frame.pts, frame.time_base = round(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
