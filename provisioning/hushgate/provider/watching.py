"""Keeps evaluators provisioned, and tells whether one is alive."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from hushgate.errors import AttestationError, HushgateError, Unavailable
from hushgate.link import probing
from hushgate.provider import Provider
from hushgate.provider.managing import Target

_LOOK_EVERY_SECONDS = 1.0

_log = logging.getLogger("hushgate")


def watch(targets: Sequence[Target]) -> NoReturn:
    """Every boot is attested anew. A watch amends nothing, since that can drop jobs."""
    watchers = [threading.Thread(target=_keep, args=[it], daemon=True) for it in targets]
    for watcher in watchers:
        watcher.start()
    while all(watcher.is_alive() for watcher in watchers):
        time.sleep(_LOOK_EVERY_SECONDS)
    raise HushgateError("a watcher has failed")


def _keep(target: Target) -> NoReturn:
    """One evaluator's failures, an untrusted quote included, must not end the others' watch."""
    last = ""
    while True:
        try:
            with _serving(target) as evaluator:
                _log.info("%s: %s", target.endpoint, last := "serving")
                while True:
                    evaluator.status()
                    time.sleep(_LOOK_EVERY_SECONDS)
        except (HushgateError, OSError) as error:
            if str(error) != last:
                _log.warning("%s: %s", target.endpoint, last := str(error))
        time.sleep(_LOOK_EVERY_SECONDS)


def _serving(target: Target) -> Provider:
    # Read anew for each boot, since the provider may have built again meanwhile.
    target = target.reread()
    try:
        target.provision(amends=False)
    except AttestationError:
        # An earlier release may still be serving.
        with suppress(AttestationError):
            return Provider(target)
        raise
    return Provider(target)


def probe(endpoint: str, seconds: float) -> None:
    if not probing.answers(endpoint, seconds):
        raise Unavailable(f"no evaluator answered at {endpoint} within {seconds:g} s")
