from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import InputError as InputError
from .errors import VideoError as VideoError
from .methods.median import median as median
from .methods.segment import segment as segment
from .separation import Separation as Separation
