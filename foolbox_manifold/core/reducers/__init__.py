"""Reducers: each one gives an image a small space of directions to search."""

from .autoencoder import Autoencoder
from .base import Reducer, Subspace, all_pixels, bind
from .bilinear import Bilinear
from .dct import DCT
from .names import ReducerLike, as_reducers
from .pca import PCA
from .surrogate import Surrogate

__all__ = [
    "DCT",
    "PCA",
    "Autoencoder",
    "Bilinear",
    "Reducer",
    "ReducerLike",
    "Subspace",
    "Surrogate",
    "all_pixels",
    "as_reducers",
    "bind",
]
