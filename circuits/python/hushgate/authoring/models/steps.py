"""`Model`: a row of integers, which each step replaces with the next."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

from hushgate.authoring import cells, ordering, wiring
from hushgate.authoring.cells import Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.models import powers, trees
from hushgate.authoring.models.parameters import (
    EXPONENT_BITS,
    SHIFT_BITS,
    WORD_BITS,
    Parameters,
    index_bits,
    sum_bits,
)
from hushgate.authoring.secret import Secret, lift
from hushgate.gates import fractions, words
from hushgate.gates.fractions import Ratio
from hushgate.gates.trace import TRUE, AuthoringError, all_of
from hushgate.gates.words import MINUS_ONE, ONE, ZERO, Word
from hushgate.ports.types import Category, Number


class Model:
    """Whatever bits the parameters hold, the result is hidden or is a value of its stated type.

    A number enters as its distance from the low end of its range, and a category as an indicator
    for each label. Parameters that do not start with `tag` were made for another source, and
    give a hidden result.
    """

    def __init__(self, parameters: Secret, inputs: Sequence[Secret], *, tag: int) -> None:
        self._parameters = Parameters(parameters)
        self._checks = [words.equal(self._parameters.unsigned(WORD_BITS), words.constant(tag))]
        self._values: list[Word] = []
        self._missing: list[int] = []
        self._gaps: list[int] = []
        self._leaves = 0
        for contents in map(lift, inputs):
            for value in contents.array.flat:
                features = _features(value, contents)
                self._values += [words.select(value.shown, it, ZERO) for it in features]
                self._missing += [value.shown ^ 1] * len(features)
                self._gaps += [value.shown ^ 1] * (value.shown != TRUE)

    def scale(self, *, bits: int) -> None:
        """Brings each input to `bits` bits, and adds an indicator for each that may be missing.

        A wider input gets a secret offset and shift. If it does not fit then, the result is hidden.
        """
        scaled = []
        for value, absent in zip(self._values, self._missing, strict=True):
            if (width := len(value.wires)) <= bits:
                scaled.append(words.shift_left(value, bits - width))
                continue
            moved = words.dot([(value, ONE), (self._parameters.unsigned(width), MINUS_ONE)])
            shifted = self._shifted(words.shift_left(moved, bits))
            scaled.append(self._narrowed(words.select(absent, ZERO, shifted), 0, (1 << bits) - 1))
        gaps = [words.shift_left(words.from_wires([wire]), bits - 1) for wire in self._gaps]
        self._values = scaled + gaps

    def dense(self, outputs: int, *, bits: int) -> None:
        """Each output is a sum of all the values, times weights of `bits` bits, and a constant."""
        sums = []
        for _ in range(outputs):
            terms = [(value, self._parameters.signed(bits)) for value in self._values]
            constant = self._parameters.signed(sum_bits(len(terms), 2 * bits))
            sums.append(words.dot([*terms, (constant, ONE)]))
        self._values = sums

    def relu(self, *, bits: int) -> None:
        """Negative values become zero. Each is then shifted to `bits` bits, and must fit."""
        self._values = [
            self._narrowed(self._shifted(words.maximum(value, ZERO)), 0, (1 << bits) - 1)
            for value in self._values
        ]

    def trees(self, count: int, *, depth: int, leaves: int = 0, window: int = 1) -> None:
        """Finds the leaf that the inputs reach in each tree. Without `leaves`, trees are full.

        `window` is how many splits a step of the walk chooses among; it affects only the cost.
        """
        if window.bit_count() != 1 or window > max(leaves, 1):
            raise AuthoringError("a window is a power of two, and at most the number of leaves")
        splitter = trees.Splitter(self._values, self._missing)
        sizes = trees.window_sizes(leaves, depth, window)
        self._leaves = leaves or 1 << depth
        self._values = [
            words.from_wires(
                trees.walk_sparse(self._parameters, splitter, leaves, sizes)
                if leaves
                else trees.walk_full(self._parameters, splitter, depth)
            )
            for _ in range(count)
        ]

    def count_votes(self, classes: int) -> None:
        """After `trees`: each leaf names a class, and each class gets its number of votes."""
        ballots = [trees.one_hot(it) for it in self._leaf_contents(index_bits(classes))]
        self._values = [trees.count_set([it[own] for it in ballots]) for own in range(classes)]

    def add_leaves(self, outputs: int, *, bits: int, in_turn: bool = False) -> None:
        """After `trees`: each leaf has a number for every output, and the trees' are added.

        With `in_turn`, a leaf has one number, and the trees take turns among the outputs.
        """
        numbers = [
            words.from_wires(leaf[start : start + bits], signed=True)
            for leaf in self._leaf_contents(bits if in_turn else bits * outputs)
            for start in range(0, len(leaf), bits)
        ]
        self._values = []
        for output in range(outputs):
            terms = numbers[output::outputs]
            terms.append(self._parameters.signed(sum_bits(len(terms), bits)))
            self._values.append(words.dot([(term, ONE) for term in terms]))

    def label(self, labels: Sequence[str] | Sequence[int]) -> Secret:
        """The label of the first greatest value. A single value is the second label's lead."""
        if len(scores := self._scores()) != len(labels):
            raise AuthoringError(f"the model has {len(scores)} classes, not {len(labels)}")
        position = ordering.position_of_extreme(list(map(Exact, scores)), largest=True).top
        chosen = Exact(position, ONE, all_of(self._checks))
        return Secret(Cells(cells.from_list([chosen], ()), Category(labels)))

    def number(self, kind: Number) -> Secret:
        """The values as numbers of this type, by a secret shift and offset. They must fit."""
        span, results = kind.high - kind.low, []
        for value in self._values:
            shifted = self._shifted(words.shift_left(value, span.bit_length()))
            moved = words.add(shifted, self._parameters.unsigned(span.bit_length()))
            results.append(words.add(self._narrowed(moved, 0, span), words.constant(kind.low)))
        return self._typed(results, kind)

    def exponentials(self) -> None:
        """Raises 2 to each score, after a secret shift. With `shares` after it, that is softmax."""
        scores, shift = self._scores(), self._parameters.unsigned(SHIFT_BITS)
        best, self._values = reduce(words.maximum, scores), []
        for score in scores:
            behind = words.dot([(best, ONE), (score, MINUS_ONE)]).within(0, best.high - score.low)
            widened = words.shift_left(behind, EXPONENT_BITS + powers.FRACTION_BITS)
            self._values.append(powers.of_a_half(words.shift_by_secret(widened, shift, left=False)))

    def shares(self, *, places: int) -> Secret:
        """Each value's share of their sum, rounded. A negative value counts as zero."""
        parts, whole = [words.maximum(it, ZERO) for it in self._values], 10**places
        total = words.dot([(part, ONE) for part in parts])
        self._checks.append(words.less(ZERO, total))
        total, limits = words.maximum(total, ONE), (Fraction(0), Fraction(1))
        results = [fractions.rounded(Ratio(it, total), "away", whole, limits) for it in parts]
        return self._typed(results, Number(0, whole, places)[len(parts)])

    def _scores(self) -> list[Word]:
        return [ZERO, *self._values] if len(self._values) == 1 else self._values

    def _typed(self, units: Sequence[Word], kind: Number) -> Secret:
        unit, shown = words.constant(10**kind.places), all_of(self._checks)
        exact = cells.from_list([Exact(it, unit, shown) for it in units], kind.shape)
        return wiring.typed(Secret(Cells(exact)), kind)

    def _leaf_contents(self, bits: int) -> list[list[int]]:
        if not self._leaves:
            raise AuthoringError("there are no leaves before a step of trees")
        return [
            trees.pick(leaf.wires, self._parameters.table(self._leaves, bits))
            for leaf in self._values
        ]

    def _shifted(self, value: Word) -> Word:
        return words.shift_by_secret(value, self._parameters.unsigned(SHIFT_BITS), left=False)

    def _narrowed(self, value: Word, low: int, high: int) -> Word:
        """Always as wide as the range, so that no step's layout depends on an earlier one."""
        self._checks.append(words.in_range(value, low, high))
        return Word(value.resized(high.bit_length()), low, high)


def _features(value: Exact, contents: Cells) -> list[Word]:
    if isinstance(contents.kind, Category):
        codes = map(words.constant, range(len(contents.kind.labels)))
        return [words.from_wires([words.equal(value.top, code)]) for code in codes]
    if not value.bottom.is_constant:
        raise AuthoringError("a model takes integers, decimals and categories; round a fraction")
    return [words.add(value.top, words.constant(-value.top.low))]
