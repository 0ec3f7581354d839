"""Exact and compressed dynamic mode decomposition (Erichson, Brunton and Kutz).

What touches pixels is written against the array API standard, and runs where the video lies. It
reduces a batch to the inner products of its frames, from which NumPy takes the spectrum.
"""

from fastbg.methods.dmd.api import cdmd, dmd
from fastbg.methods.dmd.result import DMDSeparation
from fastbg.methods.dmd.spectrum import Spectrum

__all__ = ["DMDSeparation", "Spectrum", "cdmd", "dmd"]
