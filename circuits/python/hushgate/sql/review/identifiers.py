"""Which columns can name a person."""

from hushgate.ports.types import Number, Varchar
from hushgate.sql.analyses.definitions import Definitions
from hushgate.sql.logical.plan import Expression
from hushgate.sql.logical.schema import Declared

_MOST_LABELS = 4096


def is_identifier(column: Declared) -> bool:
    """A text or a wide integer. Anything else has so few values that they can all be tried."""
    kind = column.type
    is_wide = isinstance(kind, Number) and not kind.places and kind.high - kind.low >= _MOST_LABELS
    return is_wide or isinstance(kind, Varchar)


def copies_identifier(part: Expression, definitions: Definitions) -> bool:
    found = definitions.originals(part)
    return bool(found) and all(map(is_identifier, found))
