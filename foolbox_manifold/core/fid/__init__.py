"""The Fréchet Inception Distance, as a measure of distance from the data manifold."""

from .controls import FIDReport
from .features import FIDScore
from .measure import FID, fid

__all__ = ["FID", "FIDReport", "FIDScore", "fid"]
