"""All that a confined source can get hold of: builtins, modules, and each type's attributes.

Before adding a name, make sure that it opens no file, reads or sets no attribute by a name that
it is given, changes no setting of the process, and gives no raw or uninitialised memory.
"""

import builtins
import collections
import datetime
import importlib
import itertools
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from hushgate.authoring.confinement.trust import NeedsTrust
from hushgate.authoring.joint.fitting.linear import LinearFit
from hushgate.authoring.joint.fitting.logistic import LogisticFit
from hushgate.authoring.models import Model
from hushgate.authoring.secret import NUMPY_EQUIVALENTS, Secret
from hushgate.ports.types import Boolean, Bytes, Category, Date, Number, Text

AUTHORING = "hushgate.authoring"


def _words(text: str) -> set[str]:
    return set(text.split())


def _public(owner: object) -> set[str]:
    return {name for name in dir(owner) if not name.startswith("_")}


_BUILTINS = _words("""
    abs all any bin bool bytes callable chr dict divmod enumerate filter float format frozenset hex
    int isinstance iter len list map max min next object oct ord pow range repr reversed round set
    slice sorted str tuple zip Ellipsis AssertionError Exception IndexError KeyError
    NotImplementedError RuntimeError TypeError ValueError
""")
_NUMPY = _words("""
    abs arange array array_equal array_split asarray bool bool_ cos datetime64 diag e exp eye
    flatnonzero float32 float64 full gcd identity inf int8 int16 int32 int64 lcm linspace log log2
    log10 meshgrid mod nan ndarray ndindex newaxis nonzero ones packbits pi searchsorted sin split
    tan tanh timedelta64 tril triu true_divide uint8 uint16 uint32 uint64 unique unpackbits zeros
""")
_ABSTRACT = _words("Callable Iterable Iterator Mapping Sequence")
_MODULES = {
    "collections": _words("Counter defaultdict"),
    "collections.abc": _ABSTRACT,
    "datetime": _words("date timedelta"),
    "decimal": _words("Decimal ROUND_CEILING ROUND_DOWN ROUND_FLOOR ROUND_HALF_EVEN ROUND_HALF_UP"),
    "fractions": {"Fraction"},
    "functools": _words("cache lru_cache partial reduce"),
    "hushgate": set(),
    AUTHORING: set(),  # Those of its `__all__`.
    f"{AUTHORING}.models": {"Model"},
    "itertools": _words("""
        accumulate chain combinations combinations_with_replacement compress count cycle dropwhile
        filterfalse groupby islice pairwise permutations product repeat starmap takewhile
        zip_longest
    """),
    "math": _public(math),
    "numpy": _NUMPY,  # And the functions that take secrets.
    "numpy.linalg": {"norm"},
    "numpy.random": {"default_rng"},
    "operator": _words("""
        abs add and_ eq floordiv ge gt invert itemgetter le lshift lt matmul mod mul ne neg not_
        or_ pos pow rshift sub truediv xor
    """),
    "random": {"Random"},
    "typing": _ABSTRACT | _words("Annotated Any Final Literal Optional TypeAlias Union"),
}

_OF_ARRAYS = _words("""
    T all any argmax argmin argsort astype clip copy cumprod cumsum diagonal dot flatten item max
    mean min ndim nonzero prod ravel repeat reshape round shape size sort squeeze std sum swapaxes
    tolist trace transpose var
""")
_OF_PORT_TYPES = _words("bits first high labels last length low places shape values width")
_ATTRIBUTES: dict[type, set[str]] = {
    **{it: _public(it) for it in (bool, int, float, bytes, list, tuple, dict, set, frozenset)},
    **{it: _public(it) for it in (range, slice, Fraction, Decimal, datetime.timedelta)},
    **{
        it: _public(dict) | {"most_common"} for it in (collections.Counter, collections.defaultdict)
    },
    **dict.fromkeys((Boolean, Bytes, Category, Date, Number, Text), _OF_PORT_TYPES),
    **{it: {field.name for field in fields(it)} for it in (LinearFit, LogisticFit)},
    # A format string can follow attributes.
    str: _public(str) - {"format", "format_map"},
    datetime.date: _words(
        "day fromisoformat fromordinal isoformat isoweekday month replace toordinal weekday year"
    ),
    itertools.chain: {"from_iterable"},
    random.Random: _words("choice getrandbits randint random randrange sample shuffle uniform"),
    np.ndarray: _OF_ARRAYS,
    np.random.Generator: _words("choice integers normal permutation random shuffle uniform"),
    Model: _public(Model),
}
_WITHIN_SECRETS = _words("cells origin rearranged title")


@dataclass(frozen=True)
class Module:
    """Stands in for a module, so that the source never holds a real one."""

    name: str
    members: Mapping[str, Any]


def allowed_builtins() -> dict[str, Any]:
    own = {name: _refusing(f"{name}()") for name in _public(builtins)}
    own |= {name: getattr(builtins, name) for name in _BUILTINS}
    # C code imports through the builtins of its caller. A source cannot spell this name.
    return own | {"__import__": builtins.__import__}


def module(name: str, replacing: Mapping[str, Mapping[str, Any]]) -> Module:
    """`replacing` has members that the caller makes itself, by module and name."""
    if name not in _MODULES:
        raise NeedsTrust(f"importing {name}")
    real, names = importlib.import_module(name), _MODULES[name]
    if name == AUTHORING:
        names = {*real.__all__}
    if name == "numpy":
        names = names | {it for it, own in vars(real).items() if _takes_secrets(own)}
    members = {it: _confined(getattr(real, it), name == "numpy") for it in names}
    for inner in _MODULES:
        if inner.rpartition(".")[0] == name:
            members[inner.rpartition(".")[2]] = module(inner, replacing)
    return Module(name, {**members, **replacing.get(name, {})})


def attribute(owner: Any, name: str) -> Any:
    """Types are matched exactly, and what is not listed has no attributes."""
    kind = owner if type(owner) is type else type(owner)
    if type(owner) is Module:
        if name in owner.members:
            return owner.members[name]
        raise NeedsTrust(f"{owner.name}.{name}, if there is such a thing,")
    if type(owner) is Secret and not name.startswith("_") and name not in _WITHIN_SECRETS:
        return getattr(owner, name)
    is_array = isinstance(owner, np.ndarray | np.generic)
    if name not in _ATTRIBUTES.get(np.ndarray if is_array else kind, ()):
        raise NeedsTrust(f"the attribute {name} of a {kind.__name__}, if it has one,")
    return _confined(getattr(owner, name), is_array)


def _takes_secrets(value: object) -> bool:
    return any(value is it for it in NUMPY_EQUIVALENTS)


def _confined(value: Any, is_numpy: bool) -> Any:
    if value is Secret or value is np.ndarray:
        return _Annotation(value.__name__, (), {"_stands_for": value})
    if not is_numpy or not callable(value) or isinstance(value, type):
        return value

    def call(*arguments: Any, **options: Any) -> Any:
        # Where that mask is false, a result is whatever the memory held before.
        if "where" in options:
            raise NeedsTrust("NumPy's option `where`")
        return _without_padding(value(*arguments, **options))

    return call


def _without_padding(result: Any) -> Any:
    """NumPy never fills the gaps in a structure or a long double, and `bytes` would read them."""
    if isinstance(result, tuple | list):
        for it in result:
            _without_padding(it)
    elif isinstance(result, np.ndarray | np.generic) and result.dtype.char in "VgG":
        raise NeedsTrust(f"an array of {result.dtype.name}")
    return result


class _Annotation(type):
    """A class for annotations and `isinstance`. Calling the real one would forge its contents."""

    _stands_for: type

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls._stands_for)

    def __call__(cls, *_: Any, **__: Any) -> NoReturn:
        raise NeedsTrust(f"{cls.__name__}()")


def _refusing(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise NeedsTrust(what)

    return refuse
