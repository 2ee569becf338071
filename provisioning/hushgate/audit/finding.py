"""The outcome of one check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    claim: str
    holds: bool | None
    """None if there was too little to judge by."""
    evidence: str

    def __str__(self) -> str:
        mark = "open" if self.holds is None else "pass" if self.holds else "FAIL"
        return f"{mark}  {self.claim}: {self.evidence}"
