"""What an import made, what it makes public, and how well it matches the original."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ImportedModel:
    source: Path
    parameters: Path
    commitment: str
    """To the parameters. In a manifest, it lets no others answer."""
    hash: str
    gates: int
    shape: str
    """The model's public form, in words."""
    inferred: Mapping[str, str]
    """The public types that come from the sample or from the fit, by port."""
    rounded: Mapping[str, int]
    """The inputs whose sample values had to be rounded, with the places that they take."""
    rows: int
    """On which the circuit and the original were compared."""
    rows_are_made_up: bool
    hidden_rows: int
    differing_rows: int
    """With no prediction or another label or, for numbers, one that is off by over a thousandth
    of the range of the original's; or with a probability that is off by over 0.02."""
    largest_error: float | None = None
    mean_error: float | None = None
    """Of numbers; None for a classifier."""
    largest_probability_error: float | None = None

    def __str__(self) -> str:
        lines = [
            f"Public: {self.source}, of {self.gates:,} gates. Besides names and types, it shows:",
            f"  {self.shape}",
        ]
        if self.inferred:
            lines.append("These types come from your data; declare any that say too much:")
            lines += [f"  {names}: {kind}" for kind, names in _grouped(self.inferred).items()]
        lines.append(f"Secret: {self.parameters}")
        rows = f"{self.rows:,} {'made-up' if self.rows_are_made_up else 'sample'} rows"
        if self.largest_error is None:
            lines.append(
                f"The label differs from the original's on {self.differing_rows:,} of {rows}."
            )
        else:
            lines.append(
                f"On {rows}, the error is {self.mean_error:.3g} on average and at most "
                f"{self.largest_error:.3g}; {self.differing_rows:,} are off by over 0.1% "
                "of their range."
            )
        if self.hidden_rows:
            lines.append(f"Of those, {self.hidden_rows:,} are hidden, as a value did not fit.")
        if self.largest_probability_error is not None:
            lines.append(
                f"No probability is off by more than {self.largest_probability_error:.2g}."
            )
        if self.rounded:
            listed = "; ".join(f"{names} to {it}" for it, names in _grouped(self.rounded).items())
            lines.append(f"Callers must round to the declared places: {listed}.")
        lines.append(
            f'To let no other parameters answer: model = {{ commitment = "{self.commitment}" }}'
        )
        return "\n".join(lines)


def _grouped(by_name: Mapping[str, object]) -> dict[object, str]:
    return {
        value: ", ".join(name for name, own in by_name.items() if own == value)
        for value in dict.fromkeys(by_name.values())
    }
