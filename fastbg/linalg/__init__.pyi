from .admm import Iteration as Iteration
