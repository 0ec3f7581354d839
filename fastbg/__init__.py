"""Split video into background and moving objects by low-rank methods.

The examples in the docstrings assume `import fastbg` and `import numpy as np`.
"""

import lazy_loader

# The public names are listed in __init__.pyi. Numba loads when the first of them is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
