"""The result of `dmd` and `cdmd`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastbg._core.arrays import Array
from fastbg._core.clip import Clip
from fastbg._core.memory import require_memory
from fastbg._core.threads import thread_limit
from fastbg.device import is_foreign, namespace
from fastbg.methods.dmd.foreign import threshold_masks
from fastbg.methods.dmd.pixels import Pixels, median
from fastbg.methods.dmd.spectrum import Spectrum
from fastbg.scene.segment import masks_against
from fastbg.scene.separation import Separation


class DMDSeparation(Separation):
    """A `Separation` with its spectrum. Its pictures and masks lie where the video does.

    `eigenvalues`, `frequencies`, `amplitudes` and `modes` join those of all batches, in order.

    Attributes:
        spectra: One `Spectrum` for each batch of frames.
    """

    def __init__(
        self,
        clip: Clip,
        spectra: Sequence[Spectrum],
        pictures: Sequence[Any],
        *,
        method: str,
        parameters: Mapping[str, Any],
    ) -> None:
        """`pictures` holds each batch's flat background, or its mean if it varies."""
        xp = namespace(clip.frames)
        backdrop = xp.reshape(xp.concat(pictures), (-1, *clip.frames.shape[1:]))
        super().__init__(clip, backdrop, method=method, parameters=parameters)
        self.spectra = tuple(spectra)

    @property
    def eigenvalues(self) -> Array:
        """The factor by which each mode changes from one frame to the next."""
        return np.concatenate([spectrum.eigenvalues for spectrum in self.spectra])

    @property
    def frequencies(self) -> Array:
        """`log(eigenvalues) / dt`. The background's is near 0."""
        return np.concatenate([spectrum.frequencies for spectrum in self.spectra])

    @property
    def amplitudes(self) -> Array:
        """Each mode's part in the first frame of its batch."""
        return np.concatenate([spectrum.amplitudes for spectrum in self.spectra])

    @cached_property
    def modes(self) -> Array:
        """The complex modes, one picture for each eigenvalue, along the first axis."""
        xp = namespace(self._backdrop)
        self._require(4 * len(self.eigenvalues))
        batches = []
        with thread_limit(self._clip.options.threads):
            for spectrum in self.spectra:
                pixels = self._pixels(spectrum)
                unit = xp.complex128 if pixels.dtype == xp.float64 else xp.complex64
                real, imaginary = map(
                    pixels.combine, (spectrum.weights.real, spectrum.weights.imag)
                )
                batches.append(real + pixels.put(np.array(1j), unit) * imaginary)
        picture = self._clip.restore_image(self._backdrop[0, ...]).shape
        return xp.reshape(xp.concat(batches), (len(self.eigenvalues), *picture))

    @cached_property
    def foreground(self) -> Array:
        """The video less its background."""
        self._require(self._clip.frames.shape[0])
        self._require_video()
        xp, background = namespace(self._backdrop), self.background
        foreground = xp.astype(self.video, background.dtype)
        foreground -= background
        return foreground

    def _require(self, pictures: int) -> None:
        if not is_foreign(self._backdrop):
            require_memory(pictures * self._backdrop[0].nbytes)

    def _pixels(self, spectrum: Spectrum) -> Pixels:
        self._require_video()
        return Pixels(self._clip.frames[spectrum.start : spectrum.stop, ...])

    def _batch_backdrop(self, number: int) -> Any:
        """Return `(1, H, W, C)`, or a picture for each frame of the batch if the modes evolve."""
        spectrum = self.spectra[number]
        if not self.parameters["dynamic"] or not spectrum.coefficients.any():
            return self._backdrop[number : number + 1, ...]
        pixels, kept = self._pixels(spectrum), spectrum.coefficients != 0
        self._require(pixels.count)
        factors, weights = evolution(spectrum)[:, kept], spectrum.weights[kept]
        parts = pixels.combine(np.vstack([weights.real, weights.imag]))
        flat = pixels.put(np.hstack([factors.real, -factors.imag]), pixels.dtype) @ parts
        return pixels.xp.reshape(flat, (pixels.count, *self._backdrop.shape[1:]))

    def _build_mask(self) -> Array:
        self._require_video()
        stage = threshold_masks if is_foreign(self._backdrop) else masks_against
        masks = []
        for number, spectrum in enumerate(self.spectra):
            frames = self._clip.frames[spectrum.start : spectrum.stop, ...]
            masks.append(stage(replace(self._clip, frames=frames), self._batch_backdrop(number)))
        return self._joined(masks)

    def _build_background(self) -> Array:
        xp, shape = namespace(self._backdrop), self._backdrop.shape[1:]
        if len(self.spectra) > 1:
            self._require(self._clip.frames.shape[0])
        return self._joined(
            [
                xp.broadcast_to(self._batch_backdrop(number), (s.stop - s.start, *shape))
                for number, s in enumerate(self.spectra)
            ]
        )

    def _build_still(self) -> Array:
        batches = Pixels(self._backdrop)
        flat = median(batches.read(slice(0, batches.size)))
        return batches.xp.reshape(flat, self._backdrop.shape[1:])

    def _joined(self, batches: list[Any]) -> Array:
        return batches[0] if len(batches) == 1 else namespace(self._backdrop).concat(batches)


def evolution(spectrum: Spectrum) -> Array:
    """Return `(T, k)`, each mode's part in the background of each frame."""
    kept = np.where(spectrum.coefficients != 0, spectrum.eigenvalues, 1)  # others might overflow
    return spectrum.coefficients * kept ** np.arange(spectrum.stop - spectrum.start)[:, None]
