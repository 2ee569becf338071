"""Seeded schemas, tables and queries, with NULLs, ties, repeated keys and the ends of ranges."""

import datetime
import random
from dataclasses import replace
from decimal import Decimal

from tests.support.random_columns import Column, is_exact_in_duckdb, relatives

WORDS = [
    "",
    "a",
    "ab",
    "abc",
    "b",
    "ba",
    "NA",
    " a",
    "a ",
    "A",
    "%",
    "a_c",
    "é",
    "éa",
    "日本",
    "zz",
]
LABELS = ["red", "green", "blue", "a", "NA"]
DAYS = ["1999-12-31", "2000-02-29", "2023-01-31", "2024-01-01", "2024-02-29", "2024-12-30"]


class Case:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.count = self.random.choice, 0
        self.size = self.pick([4, 4, 12, 12, 30, 30, 600])
        self.key_kind = self.pick(["int", "int", "text", "text", "date", "decimal"])
        self.text_length = self.pick([8, 30])
        # The column from which most values derive, so that they share wires.
        self.focus = self.pick(["", "n", "n", "c0", "k"])
        self.columns, self.rows, statements = {}, {}, []
        for name in "rst":
            statements.append(self.table(name))
        self.schema = "\n".join(statements)
        self.parts = {name: self.split(rows) for name, rows in self.rows.items()}

    def chance(self, share):
        return self.random.random() < share

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    # Tables

    def table(self, name):
        kinds = self.random.choices(["int", "decimal", "date", "text", "enum", "bool"], k=3)
        columns = [self.key("k"), self.key("f"), self.column("n", "int")]
        columns += [self.column(f"c{at}", kind) for at, kind in enumerate(kinds)]
        key, positions = self.pick(
            [
                ("", ()),
                ("PRIMARY KEY (k)", (0,)),
                ("PRIMARY KEY (k)", (0,)),
                ("UNIQUE (k)", (0,)),
                ("PRIMARY KEY (k, f)", (0, 1)),
            ]
        )
        required = [self.chance(0.4) or ("PRIMARY" in key and at in positions) for at in range(6)]
        rows, seen = [], set()
        for _ in range(self.pick([0, 1, *[self.size] * 8])):
            row = [
                None if not sure and self.chance(0.15) else self.pick(it.pool)
                for it, sure in zip(columns, required, strict=True)
            ]
            own = tuple(row[at] for at in positions)
            if not own or None in own or own not in seen:
                rows.append(row)
            seen.add(own)
        self.columns[name], self.rows[name] = columns, rows
        lines = [
            f"{it.name} {it.declaration}{' NOT NULL' * sure}"
            for it, sure in zip(columns, required, strict=True)
        ]
        return f"CREATE TABLE {name} ({', '.join(filter(None, [*lines, key]))});"

    def key(self, name):
        numbers = range(-2, self.size)
        declaration, pool = {
            "int": (self.pick(["INTEGER", "BIGINT", "SMALLINT"]), numbers),
            "text": (
                f"VARCHAR({self.pick([self.text_length] * 3 + [12])})",
                [f"k{it}" for it in numbers],
            ),
            "date": (
                "DATE",
                [datetime.date(1970, 1, 1) + datetime.timedelta(it) for it in numbers],
            ),
            "decimal": (f"DECIMAL(9, {self.pick([1, 1, 3])})", [Decimal(it) / 2 for it in numbers]),
        }[self.key_kind]
        return Column(name, self.key_kind, declaration, tuple(pool), is_key=True)

    def column(self, name, kind):
        if kind == "int":
            declaration, low, high = self.pick(
                [
                    ("TINYINT", -128, 127),
                    ("INTEGER", -(2**31), 2**31 - 1),
                    ("UTINYINT", 0, 255),
                    (f"INTEGER CHECK ({name} BETWEEN 1 AND 5)", 1, 5),
                    (f"BIGINT CHECK ({name} BETWEEN -3 AND 1000)", -3, 1000),
                    *(
                        (f"INTEGER CHECK ({name} BETWEEN {low} AND {high})", low, high)
                        for low, high in [(0, 1), (-1, 0), (-2, 1), (0, 3), (2, 2)]
                    ),
                ]
            )
            pool = [
                low,
                high,
                *(it for it in (-5, -3, -1, 0, 1, 2, 3, 4, 5, 7, 100) if low <= it <= high),
            ]
        elif kind == "decimal":
            declaration = "DECIMAL(6, 2)"
            pool = [
                Decimal(it)
                for it in ("-9999.99", "9999.99", "0", "0.5", "-0.5", "1", "2.25", "2.5", "-7.05")
            ]
        elif kind == "date":
            declaration, pool = "DATE", [datetime.date.fromisoformat(it) for it in DAYS]
            if self.chance(0.5):
                declaration += f" CHECK ({name} BETWEEN '{DAYS[0]}' AND '{DAYS[-1]}')"
        elif kind == "text":
            declaration, pool = f"VARCHAR({self.pick([6, self.text_length])})", WORDS
        elif kind == "enum":
            pool = LABELS[: self.pick([1, 3, 5])]
            declaration = f"ENUM ({', '.join(map(repr, pool))})"
        else:
            declaration, pool = "BOOLEAN", [True, False]
        return Column(name, kind, declaration, tuple(pool))

    def split(self, rows):
        parties = self.pick([1, 1, 2, 3])
        return {f"p{at}": rows[at::parties] for at in range(parties)}

    # Expressions

    def value(self, kind, scope, depth=2):
        own = [it.name for it in scope if it.kind == kind]
        if own and (depth <= 0 or self.chance(0.5)):
            return self.pick(own)
        if depth <= 0 or kind == "enum":
            return self.constant(kind)
        if self.focus and self.chance(0.5) and (found := self.relative(scope, kind)):
            return found.name

        def of(other):
            return self.value(other, scope, depth - 1)

        def number():
            return of(self.pick(["int", "decimal"]))

        def words():
            return of(self.pick(["text", "text", "enum"]))

        def unit():
            return self.pick(["year", "quarter", "month", "week", "day"])

        relation = self.pick(["=", "<>", "<", "<=", ">", ">="])
        negated = self.pick(["", "NOT "])
        pattern = "".join(self.random.choices("%%_aabé", k=self.pick([1, 2, 3])))
        alike = self.pick([it.kind for it in scope if it.kind != "double"] or ["int"])
        general = [
            lambda: f"CASE WHEN {of('bool')} THEN {of(kind)} ELSE {of(kind)} END",
            lambda: f"CASE WHEN {of('bool')} THEN {of(kind)} END",
            lambda: f"coalesce({of(kind)}, {of(kind)})",
            lambda: f"nullif({of(kind)}, {of(kind)})",
            lambda: f"{self.pick(['greatest', 'least'])}({of(kind)}, {of(kind)})",
        ]
        particular = {
            "int": [
                lambda: (
                    f"({of('int')}::BIGINT {self.pick(['+', '-', '*', '//', '%'])} {of('int')})"
                ),
                lambda: f"abs({of('int')}::BIGINT)",
                lambda: f"CAST({self.pick([number(), of('bool')])} AS BIGINT)",
                lambda: f"extract({self.pick([unit(), 'dow', 'isodow', 'doy'])} FROM {of('date')})",
                lambda: f"date_diff('{unit()}', {of('date')}, {of('date')})",
                lambda: f"({of('date')} - {of('date')})",
                lambda: f"length({of('text')})",
                lambda: f"sign({number()})",
            ],
            "decimal": [
                lambda: f"({of('decimal')} {self.pick('+-*%')} {number()})",
                lambda: f"round({of('decimal')}, {self.pick([-1, 0, 1, 3])})",
                lambda: f"{self.pick(['floor', 'ceil', 'trunc', 'abs', '-'])}({of('decimal')})",
                lambda: f"CAST({number()} AS DECIMAL(18, 1))",
            ],
            "double": [
                lambda: f"({number()} / {number()})",
                lambda: f"({of('double')} {self.pick('+*')} {self.pick([1, 2.5])})",
                lambda: f"sqrt(abs({of('decimal')}))",
            ],
            "date": [
                lambda: f"({of('date')} {self.pick('+-')} {self.pick([1, 59, 400])})",
                lambda: (
                    f"({of('date')} {self.pick('+-')} INTERVAL {self.pick([1, 13])} {unit()})::DATE"
                ),
                lambda: f"date_trunc('{unit()}', {of('date')})::DATE",
                lambda: f"last_day({of('date')})",
            ],
            "text": [
                lambda: f"substring({of('text')}, {self.pick(['1', '3', '1, 1', '2, 1', '2, 2'])})",
                lambda: f"({of('text')} || {words()})",
                lambda: f"CAST({of('enum')} AS VARCHAR)",
            ],
            "bool": [
                *[lambda: f"({of(alike)} {relation} {of(alike)})"] * 4,
                lambda: f"({number()} {relation} {number()})",
                lambda: f"({words()} {relation} {words()})",
                lambda: f"({of('bool')} {self.pick(['AND', 'OR', 'OR'])} {of('bool')})",
                lambda: f"(NOT {of('bool')})",
                lambda: f"({of(alike)} IS {negated}NULL)",
                lambda: f"({of(alike)} IS {negated}DISTINCT FROM {of(alike)})",
                lambda: (
                    f"({of(alike)} {negated}IN ({of(alike)}, {self.pick([of(alike), 'NULL'])}))"
                ),
                lambda: f"({number()} {negated}BETWEEN {number()} AND {number()})",
                lambda: f"({words()} {negated}LIKE '{pattern}')",
            ],
        }[kind]
        return self.pick(particular if kind == "double" or self.chance(0.75) else general)()

    def constant(self, kind):
        return self.pick(
            {
                "int": ["0", "1", "2", "3", "(-1)", "100"],
                "decimal": ["0.5", "2.25", "(-1.0)"],
                "double": ["(1 / 3)"],
                "date": [f"DATE '{it}'" for it in DAYS],
                "text": [repr(it) for it in WORDS],
                "enum": [repr(it) for it in LABELS],
                "bool": ["true", "false"],
            }[kind]
        )

    def relative(self, scope, kind=None):
        """One of the values that follow from the column in focus, if there is one of that kind."""
        near = [it for it in scope if it.name.endswith((f".{self.focus}", ".o0"))]
        if not near:
            return None
        column = self.pick([near[0], *near])
        if self.chance(0.25):
            column = self.pick(relatives(column))
        found = [it for it in relatives(column) if kind in (None, it.kind)]
        return self.pick(found) if found else None

    def item(self, scope, depth=2):
        if self.focus and self.chance(0.6) and (found := self.relative(scope)):
            return found
        kind = self.pick([it.kind for it in scope] + ["int"])
        return Column(self.value(kind, scope, depth), kind, is_noisy=True)

    def aggregate(self, scope):
        kind = self.pick(["int", "decimal"])
        number, item = self.value(kind, scope, self.pick([0, 1, 1])), self.item(scope, 1)
        distinct = self.pick(["", "", "", "DISTINCT "])
        spread = self.pick(["var_samp", "var_pop", "stddev_samp", "stddev_pop"])
        text, kind = self.pick(
            [
                ("count(*)", "int"),
                ("count(*)", "int"),
                (f"count({item.name})", "int"),
                (f"count(DISTINCT {item.name})", "int"),
                (f"sum({distinct}{number})", kind),
                (f"sum({number})", kind),
                (f"avg({distinct}{number})", "double"),
                (f"{self.pick(['min', 'max'])}({item.name})", item.kind),
                (f"median({distinct}{number})", "double" if kind == "int" else kind),
                (
                    f"quantile_cont({self.value('int', scope, 0)}, {self.pick([0, 0.25, 0.9, 1])})",
                    "double",
                ),
                (f"quantile_disc({item.name}, {self.pick([0, 0.25, 0.5, 1])})", item.kind),
                (f"{spread}({self.value('decimal', scope, 0)})", "double"),
            ]
        )
        text += f" FILTER (WHERE {self.value('bool', scope, 1)})" * self.chance(0.1)
        return Column(text, kind, is_noisy=True)

    # Queries

    def source(self, depth):
        alias = self.fresh("t")
        if depth > 0 and self.chance(0.2):
            text, columns = self.select(depth - 1, [])
            text = f"({text})"
        elif depth > 0 and self.focus and self.chance(0.2):
            text, columns = self.tagged()
        else:
            text = self.pick("rst")
            columns = self.columns[text]
        return f"{text} {alias}", [replace(it, name=f"{alias}.{it.name}") for it in columns]

    def tagged(self):
        """A UNION ALL whose sides differ in constants, which then lie on a single wire."""
        tags = [
            ("int", self.random.sample(["0", "1", "(-1)", "NULL::BIGINT"], 3)),
            ("int", self.random.sample(["0", "1", "(-1)"], 3)),
            ("text", self.random.sample(["'a'", "'b'", "'z'"], 3)),
            self.pick([("bool", ["true", "false", "true"]), ("decimal", ["0.1", "0.0", "0.2"])]),
        ]
        sides = []
        for at in range(self.pick([2, 2, 3])):
            constants = "".join(f"{own[at]} AS o{place}, " for place, (_, own) in enumerate(tags))
            sides.append(f"SELECT {constants}k, n FROM {self.pick('rst')}")
        columns = [Column(f"o{place}", kind) for place, (kind, _) in enumerate(tags)]
        columns += [Column("k", self.key_kind, is_key=True), Column("n", "int")]
        return f"({' UNION ALL '.join(sides)})", columns

    def matching(self, left, right):
        """Conditions that mostly find partners."""
        keys = [[it.name for it in side if it.is_key] for side in (left, right)]
        pairs = self.pick([1, 1, 1, 2]) if all(keys) else 0
        found = [f"{self.pick(keys[0])} = {self.pick(keys[1])}" for _ in range(pairs)]
        if self.focus and self.chance(0.3) and (near := self.relative(left, "int")):
            found += [f"{near.name} = {far.name}" for far in [self.relative(right, "int")] if far]
        if self.chance(0.25) or not found:
            relation = self.pick(["<", "<>", ">=", "="])
            compared = f"{self.value('int', left, 0)} {relation} {self.value('int', right, 0)}"
            found.append(self.pick([compared, self.value("bool", left + right)]))
        return " AND ".join(found)

    def joined(self, depth):
        text, scope = self.source(depth)
        for _ in range(self.pick([0, 1, 1, 2] if self.size < 100 else [0, 1])):
            other, columns = self.source(depth)
            kind = self.pick(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
            text += f" {kind} JOIN {other} ON {self.matching(scope, columns)}"
            scope = scope + columns * (kind not in ("SEMI", "ANTI"))
        return text, scope

    def subquery(self, scope, depth):
        """A condition on one."""
        text, inner = self.source(0)
        conditions = [self.matching(scope, inner)] * self.chance(0.7)
        if depth > 0 and self.chance(0.2):
            conditions.append(self.subquery(inner + scope, 0))
        rest = f"FROM {text}" + f" WHERE {' AND '.join(conditions)}" * bool(conditions)
        kind, negated = self.pick([self.key_kind, "int"]), self.pick(["", "NOT "])
        own, theirs = (self.value(kind, it, int(kind == "int")) for it in (scope, inner))
        fractions = [self.relative(it, "double") for it in (scope, inner)] if self.focus else [None]
        if all(fractions) and self.chance(0.2):
            near, far = (it.name for it in fractions)
            pick = self.pick([f"min({far})", f"max({far})", f"quantile_disc({far}, 0.5)"])
            relation = self.pick(["<", "=", ">"])
            counted = f"SELECT count(*) FROM {text} WHERE {far} {relation} {near}"
            return self.pick(
                [
                    f"({near} {relation} (SELECT {pick} {rest}))",
                    f"({near} {negated}IN (SELECT {far} {rest}))",
                    f"(({counted}) > 1)",
                ]
            )
        total = self.pick(
            [
                "count(*)",
                f"max({self.value('int', inner, 0)})",
                f"sum({self.value('int', inner, 0)})",
            ]
        )
        return self.pick(
            [
                f"({negated}EXISTS (SELECT * {rest}))",
                f"({own} {negated}IN (SELECT {theirs} {rest}))",
                f"({own} {negated}IN (SELECT {theirs} {rest} GROUP BY 1 HAVING count(*) > 1))",
                f"({self.value('int', scope, 0)} {self.pick('<>')} (SELECT {total} {rest}))",
                f"({own} <= (SELECT {theirs} AS v {rest} ORDER BY v DESC LIMIT 1))",
            ]
        )

    def having(self, scope):
        total = self.pick(
            ["count(*)", f"{self.pick(['min', 'sum'])}({self.value('int', scope, 1)})"]
        )
        text, inner = self.source(0)
        listed = f"{self.pick(['', 'NOT '])}IN (SELECT {self.value('int', inner, 1)} FROM {text})"
        return f"{total} {self.pick(['> 0', '> 1', listed])}"

    def select(self, depth, kinds):
        """With `kinds`, it has just those columns."""
        text, scope = self.joined(depth)
        conditions = [self.value("bool", scope)] * self.chance(0.3)
        conditions += [self.subquery(scope, depth)] * self.chance(0.25)
        text += f" WHERE {' AND '.join(conditions)}" * bool(conditions)
        plain = [it for it in scope if it.kind != "double"]
        if kinds:
            items = [Column(self.value(kind, scope, 1), kind) for kind in kinds]
        elif self.chance(0.55):
            share = 0.3 if self.focus else 0.8
            items = [
                self.pick(plain) if plain and self.chance(share) else self.item(plain)
                for _ in range(self.pick([0, 1, 1, 2, 3 if self.focus else 2]))
            ]
            text += f" GROUP BY {', '.join(str(at + 1) for at in range(len(items)))}" * bool(items)
            items += [self.aggregate(plain) for _ in range(self.pick([1, 2, 3]))]
            text += f" HAVING {self.having(plain)}" * self.chance(0.3)
        else:
            items = [
                self.item(scope) if self.focus else self.pick(scope),
                self.item(scope),
                Column(self.value("double", plain), "double", is_noisy=True),
            ]
            items[2:] = (
                [Column(self.subquery(plain, 0), "bool")]
                if self.chance(0.2)
                else items[2:] * self.chance(0.2)
            )
            items += [self.item(scope)] * (bool(self.focus) and self.chance(0.4))
        is_exact = all(map(is_exact_in_duckdb, items))
        listed = ", ".join(f"{it.name} AS o{at}" for at, it in enumerate(items))
        text = f"SELECT {'DISTINCT ' * (is_exact and self.chance(0.2))}{listed} FROM {text}"
        return text, [
            replace(it, name=f"o{at}", is_noisy=not is_exact_in_duckdb(it))
            for at, it in enumerate(items)
        ]

    def twins(self):
        """A plain query, in which every clause uses the same few relatives of one column."""
        text, scope = self.tagged() if self.chance(0.25) else (self.pick("rst"), None)
        scope = [replace(it, name=f"w.{it.name}") for it in scope or self.columns[text]]
        column = self.pick(scope)
        if column.kind in ("int", "decimal") and self.chance(0.5):
            column = Column(f"({column.name} {self.pick(['< 0', '< 2', '= 1'])})", "bool")
        family = [*self.random.sample(relatives(column), 4), self.pick(scope)]
        self.random.shuffle(family)
        text = f"{text} w"
        if (numbers := [it for it in family if it.kind == "int"]) and self.chance(0.25):
            keys = "SELECT DISTINCT n::BIGINT % 3 AS j FROM " + self.pick("rst")
            text += (
                f" {self.pick(['', 'LEFT', 'SEMI'])} JOIN ({keys}) ON j = {self.pick(numbers).name}"
            )
        items, rest = family[: self.pick([2, 3, 4])], family[-2:]
        if is_grouped := self.chance(0.5):
            text += f" GROUP BY {', '.join(f'{at + 1}' for at in range(len(items)))}"
            for it in rest:
                name = self.pick(["min", "max", *["sum"] * 2 * (it.kind in ("int", "decimal"))])
                items.append(replace(it, name=f"{name}({it.name})"))
        listed = ", ".join(f"{it.name} AS o{at}" for at, it in enumerate(items))
        text = f"SELECT {'DISTINCT ' * (not is_grouped and self.chance(0.5))}{listed} FROM {text}"
        return text, [replace(it, name=f"o{at}") for at, it in enumerate(items)]

    def query(self):
        if self.chance(0.35):
            text, columns = self.twins()
        elif self.chance(0.15):
            kinds = [self.key_kind, self.pick(["int", "text", "decimal", "bool"])][
                : self.pick([1, 2])
            ]
            (first, columns), (second, _) = self.select(0, kinds), self.select(0, kinds)
            operation = self.pick(["UNION", "INTERSECT", "EXCEPT"]) + self.pick(["", "", " ALL"])
            text = f"{first} {operation} {second}"
        else:
            text, columns = self.select(1, [])
        if self.chance(0.4) or not all(map(is_exact_in_duckdb, columns)):
            return text, False
        ways = ["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
        text += " ORDER BY " + ", ".join(
            it.name + self.pick(ways) for it in self.random.sample(columns, len(columns))
        )
        return text + self.pick(["", "", " LIMIT 3", " LIMIT 2 OFFSET 1", " OFFSET 2"]), True
