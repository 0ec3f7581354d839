"""The algebra under the solvers: singular values, the t-product, graphs and the ADMM loop.

Tensors are time-first, like video: `(T, H, W)` holds T frontal slices of H by W.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
