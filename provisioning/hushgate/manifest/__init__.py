"""The terms that an evaluator enforces."""

from hushgate.manifest.function import Function
from hushgate.manifest.manifest import Manifest

__all__ = ["Function", "Manifest"]
