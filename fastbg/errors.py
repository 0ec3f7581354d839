"""The errors and warnings that fastbg raises."""


class InputError(ValueError):
    """An array or an option that fastbg cannot work with."""


class VideoError(OSError):
    """A file or a stream that cannot be read or written."""


class ConvergenceWarning(UserWarning):
    """A solver reached `max_iter` before `tol`."""


class DamageWarning(UserWarning):
    """Part of an input could not be read. The rest was."""


class NoiseWarning(UserWarning):
    """A video is so noisy that its masks miss all but the strongest objects."""
