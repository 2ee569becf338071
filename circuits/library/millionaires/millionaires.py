"""Yao's millionaires: who is richer, and nothing else."""

from hushgate.authoring import Range, Secret, function, where

Wealth = Range(0, 10**12)


@function
def millionaires(alice: Wealth, bob: Wealth) -> dict[str, Secret]:
    return {"richer": where(alice == bob, "neither", where(alice > bob, "alice", "bob"))}
