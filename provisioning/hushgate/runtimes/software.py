"""The software runtime: an ordinary process, which protects nothing from the host."""

import fcntl
import json
import os
from pathlib import Path
from typing import NoReturn

from hushgate import installation
from hushgate.addresses import resolve
from hushgate.errors import HushgateError


def run(host: Path, listen: str, store: Path) -> NoReturn:
    """Becomes the loader, which becomes the image's evaluator."""
    launch, address = json.loads((host / "launch.json").read_bytes()), resolve(listen)
    descriptor = os.open(store, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise HushgateError(f"another evaluator is using {store}") from None
    if os.fstat(descriptor).st_size == 0:
        os.posix_fallocate(descriptor, 0, launch["store_bytes"])
    os.set_inheritable(descriptor, True)
    cores = len(os.sched_getaffinity(0))
    settings = {
        "HUSHGATE_SECCOMP": "1",
        "HUSHGATE_WORKERS": os.environ.get("HUSHGATE_WORKERS", str(cores if cores > 1 else 0)),
    }
    arguments = ["--provider", launch["provider"], "--listen", address]
    arguments += ["--image", host / "disk.img", "--store", store]
    os.execve(installation.MUSL, [installation.MUSL, installation.LOADER, *arguments], settings)
