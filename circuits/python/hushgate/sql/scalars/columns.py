"""Between the fields of packed rows and values."""

from dataclasses import replace

from hushgate.gates import words
from hushgate.gates.trace import FALSE, TRUE
from hushgate.gates.words import Word
from hushgate.ports import dates
from hushgate.ports.types import (
    Boolean,
    ByteString,
    Category,
    Date,
    Number,
    Numeric,
    PortType,
    Varchar,
)
from hushgate.sql.logical.schema import Declared
from hushgate.sql.scalars import numbers, texts
from hushgate.sql.scalars.casting import shown_places
from hushgate.sql.scalars.value import (
    DATES,
    NUMBERS,
    Digest,
    Value,
    boolean,
    either,
    integer,
    masked,
)

_CALENDAR = Date("0001-01-01", "9999-12-31").days


def read(column: Declared, sent_as: PortType, wires: list[int]) -> tuple[Value, int]:
    """A field's value, and whether that is one which its declaration allows."""
    wires, known = wires[: sent_as.width], wires[sent_as.width] if sent_as.maybe else TRUE
    if isinstance(sent_as, Boolean):
        return boolean(wires[0], known), TRUE
    if isinstance(sent_as, ByteString):
        letters = [wires[start : start + 8] for start in range(0, len(wires), 8)]
        value = texts.from_bytes(letters, known)
        if isinstance(sent_as, Varchar):
            return value, either(texts.is_well_formed(letters), known ^ 1)
        return replace(value, digest_of=frozenset([Digest(column)])), TRUE
    span = _span(sent_as)
    fits = words.in_range(words.from_wires(wires, signed=span.low < 0), span.low, span.high)
    value = integer(words.bounded(wires, span.low, span.high), known)
    if isinstance(sent_as, Category):
        value = replace(value, kind="enum", labels=tuple(sent_as.labels))
    elif isinstance(sent_as, Date):
        value = replace(value, kind="date")
    elif column.is_decimal:
        value = replace(value, kind="decimal", unit=10**span.places)
    return value, either(fits, known ^ 1)


def as_shown(value: Value) -> Value:
    """Rounded, so that not even the order of the result's rows says more."""
    if value.kind == "double":
        return numbers.rounded(value, shown_places(value), "away")
    if not all(it and it.isprintable() for it in value.labels):
        return texts.spelled(value)
    return value.require(["integer"], "") if value.kind == "null" else value.require_text()


def leaves_calendar(value: Value) -> int:
    if value.kind not in DATES:
        return FALSE
    return masked([words.in_range(value.word, _CALENDAR.low, _CALENDAR.high) ^ 1], value.known)[0]


def write(value: Value) -> tuple[PortType, list[int]]:
    """The type and the wires of a field of the result. A NULL is all zeros."""
    word: Word = value.word
    kind: PortType = Boolean()
    if value.labels:
        kind = Category(value.labels)
    elif value.kind == "text":
        kind = Varchar(len(word.wires) // 8)
        word = replace(word, wires=[wire for byte in texts.bytes_of(value) for wire in byte])
    elif value.kind in DATES:
        ends = (min(max(end, _CALENDAR.low), _CALENDAR.high) for end in (word.low, word.high))
        kind = Date(*(f"{dates.date_of(end)}" for end in ends))
    elif value.kind in NUMBERS:
        kind = Numeric(word.low, word.high, numbers.places_of(value), value.kind == "double")
    kind = replace(kind, maybe=value.known != TRUE)
    return kind, [*masked(word.resized(kind.width), value.known), value.known][: kind.bits]


def _span(kind: PortType) -> Number:
    if isinstance(kind, Category):
        return Number(0, len(kind.labels) - 1)
    span = kind.days if isinstance(kind, Date) else kind
    assert isinstance(span, Number)
    return span
