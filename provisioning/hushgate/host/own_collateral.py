"""Collateral for this machine's quotes. Evaluators and keepers show it to each other."""

import logging
import math
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from pathlib import Path

from hushgate import _native
from hushgate.attestation.collateral import Platform, Source
from hushgate.attestation.trust import quote_of
from hushgate.errors import HushgateError, Unavailable
from hushgate.host.host_checks import Machine
from hushgate.host.runtimes import Runtime, gramine
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Keepers, Launch
from hushgate.host.supervising import Supervised
from hushgate.link.addresses import free_address
from hushgate.link.own import OwnLink
from hushgate.saving import update

# Signing an enclave and adding its pages take a while.
START_SECONDS = 300
_RATE = 1000
_RENEW_SECONDS, _RETRY_SECONDS = 6 * 3600, 600

_log = logging.getLogger("hushgate")


class Renewal:
    """Keeps the file in each enclave's folder fresh, without holding up a restart."""

    def __init__(self, runtime: Runtime, source: Source | None) -> None:
        if source and not runtime.uses_sgx:
            raise HushgateError("`collateral=` is for the runtime gramine, on SGX hardware")
        self._is_needed, self._source = runtime.uses_sgx, source
        self._files: set[Path] = set()
        self._text, self._due = "", math.inf
        self._pool = ThreadPoolExecutor(1)
        self._fetching: Future[str] | None = None

    def provide(self, command: Command) -> None:
        """Before it starts, since a peer that has refused an enclave once does not look again."""
        if not (self._is_needed and command.folder) or command.obstacle:
            return
        self._files.add(file := command.folder / gramine.COLLATERAL)
        if not self._text:
            self._renew(self._fetch, fallback=file.read_text())
        update(file, self._text)

    def tend(self) -> None:
        if not self._fetching and time.monotonic() >= self._due:
            self._fetching = self._pool.submit(self._fetch)
        if (fetching := self._fetching) and fetching.done():
            self._fetching = None
            self._renew(fetching.result, fallback=self._text)

    def _renew(self, obtain: Callable[[], str], fallback: str) -> None:
        try:
            self._text, self._due = obtain(), time.monotonic() + _RENEW_SECONDS
            for file in self._files:
                update(file, self._text)
        except (HushgateError, OSError) as error:
            cause = f"keepers and evaluators attest each other only with collateral: {error}"
            if not fallback:
                raise HushgateError(cause) from None
            _log.warning(f"Going on with earlier collateral, which expires within a month; {cause}")
            self._text, self._due = fallback, time.monotonic() + _RETRY_SECONDS

    def _fetch(self) -> str:
        if not (source := self._source or Machine().pccs()):
            raise HushgateError("the quote provider names no PCCS; give one with `collateral=`")
        # Enclaves cannot trust the date, and so ask for the newest evaluation that they know of.
        return source.obtain(self._platform, _native.least_evaluation((1 << 64) - 1))

    @cached_property
    def _platform(self) -> Platform:
        if platform := _native.quote_platform(first_quote()):
            return platform
        raise HushgateError("this machine's quote names no processor")


def first_quote() -> bytes:
    """Starts the smallest enclave with no deployment, and takes one quote of it."""
    key, address = _native.SecretKey.generate(), free_address()
    with tempfile.TemporaryDirectory(prefix="hushgate-survey-") as name:
        Launch.write_blank(Path(name, "host"), key.public)
        blank = (Launch.read(Path(name, "host")), address, Path(name, "store.img"), Keepers())
        with Supervised("evaluator", lambda: gramine.evaluator(*blank, direct=False)) as evaluator:
            evaluator.tend()
            with closing(OwnLink(key, address, _RATE, START_SECONDS)) as link:
                session = _native.Session(link.stream(), link.evaluator)
                try:
                    return quote_of(session.ask_for_evidence(key.public, lambda _: link.check()))
                except OSError as error:
                    raise Unavailable(f"{error}. See `journalctl -u aesmd`") from None
