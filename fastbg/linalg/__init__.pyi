from .admm import Iteration as Iteration
from .laplacians import frame_graph as frame_graph
from .laplacians import patch_graph as patch_graph
from .tensor import t_product as t_product
from .tensor import t_svd as t_svd
from .tensor import t_svt as t_svt
from .tensor import t_transpose as t_transpose
from .tensor import tensor_nuclear_norm as tensor_nuclear_norm
