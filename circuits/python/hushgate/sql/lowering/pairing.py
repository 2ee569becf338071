"""Joins two relations, under any conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hushgate.sql.logical.errors import QueryError
from hushgate.sql.logical.expressions import walk
from hushgate.sql.logical.plan import Call, Expression, Subquery
from hushgate.sql.lowering.context import (
    Context,
    NeedsJoinRows,
    columns_only,
    holds,
    needed_columns,
    reads_only,
    value_of,
)
from hushgate.sql.operators import arranging, grouping, joining
from hushgate.sql.operators.grouping import Measure
from hushgate.sql.operators.joining import Found
from hushgate.sql.operators.relation import Name, Relation, identities
from hushgate.sql.scalars.comparing import are_told_apart, as_keys, compare
from hushgate.sql.scalars.value import NULL, Value, boolean, both, either

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "<>": "<>", "=": "=", "same": "same"}
_UNBOUNDED = (
    "neither side of this join is unique on its equal columns, and the query needs more "
    "of either side than its sums for each key, so nothing bounds the join's size; declare a "
    "PRIMARY KEY or UNIQUE, group one side in a subquery, or give the deployment join_rows = N"
)


class Link(NamedTuple):
    """A comparison between an expression of the left side and one of the right."""

    relation: str
    left: Expression
    right: Expression
    condition: Expression

    @staticmethod
    def of(condition: Expression, left: Relation, right: Relation) -> "Link | None":
        if not (isinstance(condition, Call) and condition.name in _MIRRORED):
            return None
        a, b = condition.operands
        for name, near, far in ((condition.name, a, b), (_MIRRORED[condition.name], b, a)):
            if reads_only(left, near) and reads_only(right, far):
                return Link(name, near, far, condition)
        return None

    @property
    def is_equality(self) -> bool:
        return self.relation in ("=", "same")


@dataclass(frozen=True)
class Pairing:
    """Two sides, the equalities between them, and the other conditions."""

    context: Context
    left: Relation
    right: Relation
    links: tuple[Link, ...]
    others: tuple[Expression, ...]

    @staticmethod
    def of(
        context: Context, left: Relation, right: Relation, conditions: Sequence[Expression]
    ) -> "Pairing":
        found = {it: Link.of(it, left, right) for it in conditions}
        links = tuple(it for it in found.values() if it and it.is_equality)
        others = tuple(it for it, link in found.items() if link not in links)
        left = context.prepared(left, *(it.left for it in links))
        right = context.prepared(right, *(it.right for it in links))
        return Pairing(context, left, right, links, others)

    def key_links(self) -> tuple[Link, ...] | None:
        """Just those on which the right side is unique, or None if it is not."""
        fitting = {
            link: own
            for link in self.links
            if are_told_apart(
                own := value_of(self.right, link.right), value_of(self.left, link.left)
            )
        }
        plain = {link: it for link, it in fitting.items() if link.relation == "="}
        for chosen, nulls_match in ((plain, False), (fitting, True)):
            if key := self.right.key_among(chosen.values(), nulls_match=nulls_match):
                by_identity = {it.identity: link for link, it in chosen.items()}
                return tuple(by_identity[it] for it in identities(key.values))
        return None

    def mirrored(self) -> "Pairing":
        links = tuple(Link(it.relation, it.right, it.left, it.condition) for it in self.links)
        return Pairing(self.context, self.right, self.left, links, self.others)

    def inner(self) -> Relation:
        if self.key_links() is not None:
            is_one_to_one = self.mirrored().key_links() is not None
            relation, is_matched, unique = self.look_up()
            if is_one_to_one:
                most = min(relation.most, self.right.most)
                relation = replace(relation, most=most, unique=relation.unique + unique)
            return relation.where(is_matched)
        if self.mirrored().key_links() is not None:
            return self.mirrored().inner()
        if not (limit := self.context.join_rows):
            raise NeedsJoinRows(_UNBOUNDED)
        (right, pairs), most = self._matchable(self.links), self.left.most * self.right.most
        self.context.expanded_joins.append(most)
        too_many = f"a join has more than {limit:,} pairs of rows with equal keys, its join_rows"
        paired = joining.pair_up(
            self.left, right, pairs, min(limit, most), too_many * (limit < most)
        )
        return self.context.filtered(paired, self.others)

    def outer(self) -> Relation:
        """Every left row at least once."""
        names = [*columns_only(self.right).values]
        if self.key_links() is not None:
            relation, is_matched, _ = self.look_up()
            own = {name: it for name, it in relation.values.items() if name in self.left.values}
            return replace(
                relation, values=own | {it: relation.values[it].only_if(is_matched) for it in names}
            )
        return arranging.union(columns_only(self.inner()), self.unmatched())

    def unmatched(self) -> Relation:
        """The left rows that have no partner, with NULL for the right side's columns."""
        relation, is_matched = self.exists()
        nulls = dict.fromkeys(columns_only(self.right).values, NULL)
        return columns_only(relation.where(is_matched ^ 1)).having(nulls)

    def look_up(self) -> Found:
        """For a right side that is unique."""
        keys = self.key_links()
        assert keys is not None
        relation, is_matched, unique = joining.look_up(self.left, *self._matchable(keys))
        rest = [*(it.condition for it in self.links if it not in keys), *self.others]
        if not any(isinstance(it, Subquery) and it not in relation.values for it in walk(*rest)):
            return Found(relation, both(is_matched, holds(relation, rest)), unique)
        mark = object()
        relation = self.context.prepared(relation.having({mark: boolean(is_matched)}), *rest)
        return Found(relation, both(relation.values[mark].wire, holds(relation, rest)), ())

    def exists(self) -> tuple[Relation, int]:
        """The left rows, and whether each has a partner."""
        own = [it for it in self.others if reads_only(self.left, it)]
        others = [it for it in self.others if it not in own]
        pairing = replace(self, left=self.context.prepared(self.left, *own), others=(*others,))
        if not others:
            relation, is_matched, _ = joining.look_up(pairing.left, *pairing._matchable(self.links))
        elif self.key_links() is not None:
            relation, is_matched, _ = pairing.look_up()
        elif len(others) == 1 and (link := Link.of(others[0], self.left, self.right)):
            relation, is_matched = pairing._exists_by_extremes(link)
        else:
            relation, is_matched = pairing._exists_among_pairs()
        is_matched = both(is_matched, holds(relation, own))
        return replace(
            relation, values={it: relation.values[it] for it in self.left.values}
        ), is_matched

    def _exists_by_extremes(self, link: Link) -> tuple[Relation, int]:
        """If any partner is greater or smaller, then the greatest or the smallest is."""
        left, right = (
            self.context.prepared(self.left, link.left),
            self.context.prepared(self.right, link.right),
        )
        near, far = as_keys([value_of(left, link.left), value_of(right, link.right)])
        if link.relation != "<>":
            near, far = near.require_text(), far.require_text()
        right, pairs = replace(self, left=left, right=right)._matchable(self.links)
        keys: dict[Name, Value] = {object(): it for _, it in pairs}
        ends: dict[Name, Measure] = {object(): Measure(it, far) for it in ("min", "max")}
        right, subject = grouping.group(right, keys, ends, right.most), object()
        pairs = [(pair[0], it) for pair, it in zip(pairs, right.named(keys), strict=True)]
        relation, is_matched, _ = joining.look_up(left.having({subject: near}), right, pairs)
        tests = (
            compare(link.relation, relation.values[subject], it).wire for it in relation.named(ends)
        )
        return relation, both(is_matched, either(*tests))

    def _exists_among_pairs(self) -> tuple[Relation, int]:
        conditions = [*(it.condition for it in self.links), *self.others]
        columns = needed_columns(self.left, *conditions)
        pairs = Pairing.of(
            self.context, distinct(self.left, columns), self.right, conditions
        ).inner()
        return by_columns(
            self.left, replace(pairs, values={it: pairs.values[it] for it in columns}), columns
        )[:2]

    def _matchable(self, links: Sequence[Link]) -> tuple[Relation, joining.Pairs]:
        """The right rows whose keys can match, and both sides' keys."""
        pairs, can_match = [], []
        for link in links:
            try:
                near, far = as_keys(
                    [value_of(self.left, link.left), value_of(self.right, link.right)]
                )
            except QueryError as error:
                raise QueryError(error.cause, getattr(link.condition, "place", None)) from None
            pairs.append((near, far))
            can_match += [far.known] * (link.relation == "=")
        return self.right.where(both(*can_match)), pairs


def distinct(relation: Relation, names: Sequence[Name]) -> Relation:
    return grouping.group(relation, {it: relation.values[it] for it in names}, {}, relation.most)


def by_columns(left: Relation, right: Relation, names: Sequence[Name]) -> Found:
    """Looks up the right row that has the same values under these names. NULL matches NULL."""
    pairs = [(*as_keys([left.values[it], right.values[it]]),) for it in names]
    rest = {name: it for name, it in right.values.items() if name not in names}
    return joining.look_up(left, replace(right, values=rest), pairs)  # type: ignore[arg-type]
