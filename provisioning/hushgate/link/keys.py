"""Key files, in the form that `wg genkey` writes."""

import os
from pathlib import Path

from hushgate._native import SecretKey
from hushgate.errors import HushgateError
from hushgate.saving import replacing


def keygen(path: Path | str) -> str:
    """Writes a new private key that only its owner can read, and returns the public key."""
    key = SecretKey.generate()
    write_secret(Path(path), f"{key.reveal()}\n".encode())
    return key.public


def write_secret(path: Path, content: bytes) -> None:
    with replacing(path, private=True) as file:
        if os.path.lexists(path):
            raise HushgateError(f"{path} exists, and a key is never overwritten")
        file.write(content)


def public_key(path: Path | str) -> str:
    return own_key(path).public


def own_key(path: Path | str) -> SecretKey:
    """One to act with."""
    key = read_key(path)
    if key.looks_public and not key.looks_private:
        raise HushgateError(
            f"{path} holds a public key, not a private one; use it as it is. "
            "A key that is derived from it would be no secret"
        )
    return key


def read_key(path: Path | str) -> SecretKey:
    # Neither message quotes the argument: it may be the key itself.
    if not Path(path).exists():
        if str(path).endswith("="):
            raise HushgateError("`key=` takes the file that holds your private key, not a key")
        raise HushgateError(f"there is no key file {path}; `hushgate keygen` makes one")
    try:
        return SecretKey(Path(path).read_text("utf-8-sig", "replace"))
    except HushgateError as error:
        raise HushgateError(f"{path} holds no private key: {error}") from None
