"""The columns of generated queries, and the values that derive from one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    declaration: str = ""
    pool: tuple = ()
    is_key: bool = False
    is_noisy: bool = False
    """Whether floating point could tell equal values apart."""


def is_exact_in_duckdb(column):
    return column.kind != "double" or not column.is_noisy


def relatives(column):
    """The column, and values that a careless compiler could take for it or for each other."""
    numbers = {
        "bool": ["(@ < 0)", "(@ >= 0)", "(@ = 1)", "(@ IS NULL)", "@::BOOLEAN"],
        "int": [*choices("@ < 0"), *choices("@ = 1"), "sign(@)::BIGINT", "(@ < 0)::BIGINT"],
        "text": ["CASE WHEN @ < 0 THEN 'a' ELSE 'b' END", "CASE WHEN @ < 0 THEN 'z' ELSE 'b' END"],
    }
    forms = {
        "int": numbers
        | {
            "int": [
                *numbers["int"],
                *["@::BIGINT", "(-(@::BIGINT))", "(-1 - @::BIGINT)", "(1 - @::BIGINT)"],
                *["(@::BIGINT * 2)", "(@::BIGINT // 2)", "(@ % 2)", "(@::BIGINT + 1)"],
                *["abs(@::BIGINT)", "coalesce(@, 0)", "nullif(@, 0)", "greatest(@, 0)"],
            ],
            "decimal": [
                "@::DECIMAL(18, 0)",
                "@::DECIMAL(18, 1)",
                "(@ * 0.01)",
                "(@ * -0.1)::DECIMAL(18, 1)",
            ],
            "double": ["(@ / 100)", "(@ / 4)", "@::DOUBLE", "(1 / @)", "(-1 / @)", "(@ / @)"],
            "text": [*numbers["text"], "@::VARCHAR"],
        },
        "decimal": numbers
        | {
            "decimal": ["(-@)", "(@ * 0.1)", "(@ * 100)", "abs(@)", "round(@, 1)"],
            "double": ["(@ / 4)", "@::DOUBLE", "(1 / @)", "sqrt(abs(@))"],
        },
        "double": {"double": ["(-@)", "(@ * 2)", "abs(@)"], "bool": ["(@ IS NULL)"]},
        "bool": {
            "bool": ["(NOT @)", "coalesce(@, false)", "(@ IS NULL)", "(@ IS TRUE)"],
            "int": [*choices("@"), "@::BIGINT", "(-(@::BIGINT))"],
            "text": ["@::VARCHAR", "CASE WHEN @ THEN 'a' ELSE 'b' END"],
        },
        "date": {
            "date": ["(@ + 1)", "@::TIMESTAMP::DATE", "date_trunc('day', @)::DATE"],
            "int": ["(@ - DATE '1970-01-01')", "(DATE '1970-01-01' - @)", "year(@)"],
        },
        "text": {
            "text": ["@::VARCHAR", "(@ || '')", "(@ || 'a')", "substring(@, 1, 1)"],
            "int": [*choices("@ = 'a'"), "length(@)"],
        },
        "enum": {
            "text": ["@::VARCHAR", "(@::VARCHAR || 'a')", "coalesce(@::VARCHAR, 'zz')"],
            "bool": ["(@ = 'red')", "(@ <> 'red')"],
            "int": choices("@ = 'red'"),
        },
    }[column.kind]
    derived = [
        Column(form.replace("@", f"({column.name})"), kind, is_noisy=column.is_noisy)
        for kind, own in forms.items()
        for form in own
    ]
    return [column] * 4 + derived


def choices(condition):
    pairs = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, "NULL"), (-2, 1)]
    return [f"CASE WHEN {condition} THEN {a} ELSE {b} END" for a, b in pairs]
