"""Writes a model's source. A user's text enters it only as an identifier or a string literal."""

import hashlib
import textwrap
from collections.abc import Mapping, Sequence

from hushgate.authoring.models.parameters import WORD_BITS
from hushgate.circuits.served import PARAMETERS
from hushgate.models.interface import PREDICTION, PROBABILITIES
from hushgate.models.plan import Plan
from hushgate.models.trained import Link
from hushgate.ports import scalars
from hushgate.ports.types import Category, Number, PortType

_COLUMNS, _PROBABILITY_PLACES = 100, 4


def write(
    name: str,
    inputs: Mapping[str, PortType],
    plan: Plan,
    prediction: Number | Category,
    link: Link | None,
) -> tuple[str, int]:
    """The text, and the tag that ties parameters to it."""
    ports = {PARAMETERS: f"UInt({WORD_BITS})[{plan.length}]"}
    ports |= {port: declaration(kind) for port, kind in inputs.items()}
    if isinstance(prediction, Category):
        ending = f"label({prediction.values!r})"
    else:
        ending = f"number({declaration(prediction)})"
    shape = "\n".join([*map(" ".join, ports.items()), *plan.steps, ending, *filter(None, [link])])
    tag = int.from_bytes(hashlib.sha256(shape.encode()).digest()[: WORD_BITS // 8])
    kinds = [*inputs.values(), *[prediction] * isinstance(prediction, Number)]
    used = {"UInt", *map(_type_name, kinds), *("Maybe" for it in kinds if it.maybe)}
    lines = [
        f'"""{plan.shape[0].upper()}{plan.shape[1:]}."""',
        "",
        f"from hushgate.authoring import {', '.join(sorted(used))}, function",
        "from hushgate.authoring.models import Model",
        "",
        "",
        "@function",
        f"def {name}(",
        *(f"    {port}: {kind}," for port, kind in ports.items()),
        "):",
        *_opening(list(inputs), tag),
        *(f"    model.{step}" for step in plan.steps),
        *_closing(ending, link),
    ]
    return "\n".join([*lines, ""]), tag


def declaration(kind: PortType) -> str:
    text = _type_name(kind)
    if isinstance(kind, Category):
        text += f"({kind.values!r})"
    elif isinstance(kind, Number):
        ends = [scalars.decimal_text(end, kind.places) for end in (kind.low, kind.high)]
        short = [it.rstrip("0").removesuffix(".") if kind.places else it for it in ends]
        text += f"({', '.join(short + [f'places={kind.places}'] * bool(kind.places))})"
    return (f"Maybe({text})" if kind.maybe else text) + "".join(f"[{it}]" for it in kind.shape)


def _type_name(kind: PortType) -> str:
    if isinstance(kind, Number):
        return "Fixed" if kind.places else "Range"
    return "Category" if isinstance(kind, Category) else "Bool"


def _closing(ending: str, link: Link | None) -> list[str]:
    if not link:
        return [f'    return {{"{PREDICTION}": model.{ending}}}']
    shares = f"model.shares(places={_PROBABILITY_PLACES})"
    return [
        f"    {PREDICTION} = model.{ending}",
        *["    model.exponentials()"] * (link == "softmax"),
        f'    return {{"{PREDICTION}": {PREDICTION}, "{PROBABILITIES}": {shares}}}',
    ]


def _opening(names: Sequence[str], tag: int) -> list[str]:
    start, end = f"    model = Model({PARAMETERS}, [", f"], tag=0x{tag:08X})"
    listed, indent = ", ".join(names), " " * 8
    if len(start + listed + end) <= _COLUMNS:
        return [start + listed + end]
    wrapped = textwrap.wrap(listed, _COLUMNS - len(indent), break_long_words=False)
    return [start, *(indent + line for line in wrapped), f"    {end}"]
