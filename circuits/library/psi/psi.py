"""Private set intersection: each party learns which of its own entries the other has too."""

from hushgate.authoring import Secret, Text, function, isin, where

Entries = Text(32)[16]  # A shorter list is padded with empty text, so its length stays private.


@function
def psi(alice: Entries, bob: Entries) -> dict[str, Secret]:
    # One list for both would show each party where the other keeps an entry.
    return {
        "alice_shared": where(isin(alice, bob), alice, ""),
        "bob_shared": where(isin(bob, alice), bob, ""),
    }
