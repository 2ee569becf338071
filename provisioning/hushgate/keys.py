"""Key files, in the form that `wg genkey` writes."""

import os
from pathlib import Path

from hushgate._native import SecretKey
from hushgate.errors import HushgateError


def keygen(path: Path | str) -> str:
    """Writes a new private key that only its owner can read, and returns the public key."""
    key = SecretKey.generate()
    write_secret(Path(path), f"{key.reveal()}\n".encode())
    return key.public


def write_secret(path: Path, content: bytes) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise HushgateError(f"{path} exists, and a key is never overwritten") from None
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(descriptor)


def read_key(path: Path | str) -> SecretKey:
    # Neither message quotes the argument: it may be the key itself.
    if not Path(path).exists():
        if str(path).endswith("="):
            raise HushgateError("--key takes the file that holds your private key, not a key")
        raise HushgateError(f"there is no key file {path}; `hushgate keygen` makes one")
    try:
        return SecretKey(Path(path).read_text("utf-8-sig", "replace"))
    except HushgateError as error:
        raise HushgateError(f"{path} holds no private key: {error}") from None
