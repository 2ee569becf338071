"""Typed ports: from values to packed rows and back."""

from hushgate.ports.packing import Array, Packed
from hushgate.ports.port import BadValue, Port

__all__ = ["Array", "BadValue", "Packed", "Port"]
