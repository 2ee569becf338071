"""Keeps evaluators provisioned, and tells whether one is alive."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NoReturn

from hushgate import _native, provider
from hushgate.addresses import resolve
from hushgate.errors import AttestationError, HushgateError, NotAdmitted, Unavailable
from hushgate.trust import Trust

_LOOK_EVERY_SECONDS = 1.0
_PROBE_RATE = 100

_log = logging.getLogger("hushgate")


def watch(out: Path, accesses: Sequence[Mapping[str, Any]]) -> NoReturn:
    """Each access is the keyword arguments of `provision`. Every boot is attested anew."""
    # Whatever no waiting can cure is raised here.
    for access in accesses:
        trust = Trust(access["measurements"])
        provider._Access(out, access["key"], access["endpoint"], trust, None)
    watchers = [threading.Thread(target=_keep, args=(out, it), daemon=True) for it in accesses]
    for watcher in watchers:
        watcher.start()
    while all(watcher.is_alive() for watcher in watchers):
        time.sleep(_LOOK_EVERY_SECONDS)
    raise HushgateError("a watcher has failed")


def _keep(out: Path, access: Mapping[str, Any]) -> NoReturn:
    """One evaluator's failures, an untrusted quote included, must not end the others' watch."""
    last = ""
    while True:
        try:
            with _serving(out, access) as evaluator:
                _log.info("%s: %s", access["endpoint"], last := "serving")
                while True:
                    evaluator.status()
                    time.sleep(_LOOK_EVERY_SECONDS)
        except (HushgateError, OSError) as error:
            if str(error) != last:
                _log.warning("%s: %s", access["endpoint"], last := str(error))
        time.sleep(_LOOK_EVERY_SECONDS)


def _serving(out: Path, access: Mapping[str, Any]) -> provider.Provider:
    with suppress(AttestationError):
        return provider.manage(out, **access)
    provider.provision(out, **access)
    return provider.manage(out, **access)


def probe(endpoint: str, seconds: float) -> None:
    """Dials with a key that nobody has listed. Being turned away is the sign of life."""
    deadline = time.monotonic() + seconds
    key = _native.SecretKey.generate()
    with closing(_native.Tunnel(key, resolve(endpoint), _PROBE_RATE)) as tunnel:
        while time.monotonic() < deadline:
            try:
                tunnel.peer()
            except (NotAdmitted, Unavailable):
                return
            time.sleep(1 / _PROBE_RATE)
    raise Unavailable(f"no evaluator answered at {endpoint} within {seconds:g} s")
