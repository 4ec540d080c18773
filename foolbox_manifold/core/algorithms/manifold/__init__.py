"""The self-tuning attack. docs/method.md explains it."""

from .descent import Manifold

__all__ = ["Manifold"]
