"""SQL's types, as the types of ports."""

from collections.abc import Mapping

from sqlglot import exp

from hushgate.errors import HushgateError
from hushgate.ports.types import Boolean, Category, Date, Numeric, Varchar, integer_type
from hushgate.sql.logical.schema import SqlType
from hushgate.sql.syntax.parsing import excerpt, folded, only, refusal, whole_number

_MOST_TEXT_BYTES = 1024
_SIGNED = {"TINYINT": 8, "SMALLINT": 16, "INT": 32, "BIGINT": 64, "INT128": 128}
_TEXTS = ("VARCHAR", "TEXT", "CHAR", "BPCHAR", "NVARCHAR", "NCHAR")


def read_type(node: exp.Expr, enums: Mapping[str, SqlType]) -> SqlType:
    only(node, "this", "expressions", "kind", "nested")
    name = node.this.name
    if name == "USERDEFINED" and (own := folded(_type_name(node))) in enums:
        return enums[own]
    if name == "ENUM":
        return SqlType("enum", _labels(node))
    if name == "BOOLEAN":
        return SqlType("boolean", Boolean())
    if name == "DATE":
        return SqlType("date", Date("0001-01-01", "9999-12-31"))
    if bits := _SIGNED.get(name.removeprefix("U")):
        span = integer_type(bits, signed=name in _SIGNED)
        return SqlType("integer", Numeric(span.low, span.high))
    if name == "DECIMAL":
        digits, places, *_ = [*(_parameters(node) or [18, 3]), 0]
        if not (0 <= places <= min(digits, 30) and 1 <= digits <= 38):
            raise refusal(node, "a DECIMAL has 1 to 38 digits, and up to 30 of them are places")
        return SqlType("decimal", Numeric(1 - 10**digits, 10**digits - 1, places))
    if name in _TEXTS:
        length = next(iter(_parameters(node)), 0)
        if 1 <= length <= _MOST_TEXT_BYTES:
            return SqlType("text", Varchar(length))
        cause = f"needs its greatest length in bytes, up to {_MOST_TEXT_BYTES}, as in VARCHAR(40)"
        return SqlType("text", None, cause)
    if name in ("DOUBLE", "FLOAT"):
        cause = "is a floating-point number, and arithmetic here is exact; declare a DECIMAL"
        return SqlType("double" if name == "DOUBLE" else "other", None, cause)
    cause = (
        f"has the type {excerpt(node)}, which is not supported; "
        "choose from BOOLEAN, the integers, DECIMAL, DATE, ENUM and VARCHAR(n)"
    )
    return SqlType("timestamp" if name in ("TIMESTAMP", "TIMESTAMPNTZ") else "other", None, cause)


def _type_name(node: exp.Expr) -> str:
    kind = node.args["kind"]
    return str(kind.name if isinstance(kind, exp.Expr) else kind)


def _parameters(node: exp.Expr) -> list[int]:
    return [whole_number(it.this, "a type's size") for it in node.expressions]


def _labels(node: exp.Expr) -> Category:
    if not all(isinstance(it, exp.Literal) and it.is_string for it in node.expressions):
        raise refusal(node, "an ENUM lists its labels in single quotes")
    try:
        return Category([it.name for it in node.expressions])
    except HushgateError as error:
        raise refusal(node, f"an ENUM's {error}") from None
