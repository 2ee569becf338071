"""An operator's two services: an evaluator, perhaps with a keeper of its own, and a keeper."""

import logging
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from hushgate import _native
from hushgate.attestation.collateral import Source
from hushgate.errors import HushgateError
from hushgate.host.own_collateral import Renewal
from hushgate.host.runtimes import Runtime, gramine
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Keepers, Launch
from hushgate.host.supervising import LOOK_EVERY_SECONDS, Supervised
from hushgate.link.addresses import resolve

_log = logging.getLogger("hushgate")


class Ended(HushgateError):
    """No new evaluator would help. `status` is the exit status of the last."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class EvaluatorService:
    """Serves the `host` folder of a build. Without `keepers` it starts one of its own.

    `collateral` is for this machine's quotes, in place of the PCCS that its quote provider asks.
    """

    def __init__(
        self,
        host: Path,
        listen: str,
        store: Path,
        runtime: Runtime,
        keepers: Sequence[str] = (),
        collateral: Source | None = None,
    ) -> None:
        self._collateral = Renewal(runtime, collateral)
        launch = Launch.read(host)
        if keepers and not launch.store_bytes:
            raise HushgateError(
                "this deployment has no store, so nothing outlasts its evaluator and keepers would "
                "have nothing to hold; leave out `keepers=`"
            )
        if keepers:
            launch.token()
        self._host, self._address, self._store = host, resolve(listen), store
        self._runtime, self._named = runtime, keepers
        self._own: Keepers | None = None
        self._has_had_store = False
        self._evaluator = Supervised("evaluator", self._prepare_evaluator)
        self._keeper = Supervised("keeper", self._prepare_keeper)
        self._reloading = threading.Event()

    def script(self) -> str:
        """Prepares everything, and gives the lines for a shell that start each process once."""
        with self._evaluators_command() as evaluator:
            return evaluator.script(self._keepers_command(self._own) if self._own else None)

    def reload(self) -> None:
        """Has the evaluator start again from the host folder as it is now. The keeper stays."""
        self._reloading.set()

    def run(self) -> None:
        """Returns when the provider has stopped the evaluator."""
        with self._keeper, self._evaluator:
            while (status := self._evaluator.tend()) != 0:
                if status is not None:
                    self._after(status)
                elif self._reloading.is_set():
                    self._reloading.clear()
                    self._evaluator.restart("The evaluator was asked to reload.")
                if self._own and (status := self._keeper.tend()) is not None:
                    self._keeper.replace(status)
                self._collateral.tend()
                time.sleep(LOOK_EVERY_SECONDS)
        _log.info("The provider has stopped the evaluator.")

    def _after(self, status: int) -> None:
        match status:
            case _native.EXIT_SUPERSEDED:
                raise Ended(
                    "another evaluator has taken over from this one, on a copy of its store; run "
                    "only one, and do not use this store again",
                    status,
                )
            case _native.EXIT_STALE_STORE:
                stale = (
                    f"{self._store} is stale: the keepers know of later entries, so it is an older "
                    "copy, or damaged. Put the store that the last evaluator used in its place. If "
                    "that is lost, stop all keepers together; parties then run `hushgate resume`"
                )
                # To end would end its own keeper, and with it the chance to go on unharmed.
                if not self._own:
                    raise Ended(stale, status)
                self._evaluator.restart(f"{stale}.", is_lasting=True)
            case _native.EXIT_RENEWING:
                self._evaluator.restart("An amendment needs a new evaluator.")
            case _native.EXIT_KEEPERS_LOST:
                self._evaluator.restart(
                    "The evaluator has lost a majority of its keepers. Unless they come back, the "
                    "provider must provision again, and parties then run `hushgate resume`."
                )
            case _native.EXIT_DISK_FAILED:
                self._evaluator.restart(
                    f"The evaluator cannot write to {self._store}; see that its disk works and has "
                    "room.",
                    is_lasting=True,
                )
            case _:
                self._evaluator.replace(status)

    @contextmanager
    def _prepare_evaluator(self) -> Iterator[Command]:
        with self._evaluators_command() as command:
            if self._has_had_store:
                self._collateral.provide(command)
            yield command

    def _prepare_keeper(self) -> AbstractContextManager[Command]:
        assert self._own, "it is tended only once it has an address"
        self._collateral.provide(command := self._keepers_command(self._own))
        return nullcontext(replace(command, notice=""))

    @contextmanager
    def _evaluators_command(self) -> Iterator[Command]:
        launch = Launch.read(self._host)
        if self._has_had_store and not self._store.exists():
            raise HushgateError(f"{self._store} is gone; put it back")
        if launch.store_bytes and not (self._named or self._own):
            self._own = self._runtime.own_keepers(launch, self._address)
        keepers = _keepers(self._named, launch) if self._named else self._own or Keepers()
        is_restart = bool(self._evaluator.lives)
        with self._runtime.evaluator(
            launch, self._address, self._store, keepers, is_restart=is_restart
        ) as command:
            self._has_had_store = bool(launch.store_bytes)
            yield command

    def _keepers_command(self, own: Keepers) -> Command:
        folder = gramine.folder_for(self._store) / "keeper"
        return self._runtime.keeper(own.addresses[0], replace(own, addresses=()), folder)


def run_keeper(
    host: Path,
    listen: str,
    runtime: Runtime,
    join: Sequence[str] = (),
    collateral: Source | None = None,
) -> NoReturn:
    """A keeper that dies comes back as a new one, and joins those at `join` again."""
    renewal, launch, address = Renewal(runtime, collateral), Launch.read(host), resolve(listen)
    with tempfile.TemporaryDirectory(prefix="hushgate-keeper-") as folder:

        def prepare() -> AbstractContextManager[Command]:
            command = runtime.keeper(address, _keepers(join, launch), Path(folder))
            renewal.provide(command)
            return nullcontext(command)

        with Supervised("keeper", prepare) as keeper:
            while True:
                if (status := keeper.tend()) is not None:
                    keeper.replace(status)
                renewal.tend()
                time.sleep(LOOK_EVERY_SECONDS)


def _keepers(named: Sequence[str], launch: Launch) -> Keepers:
    return Keepers([*dict.fromkeys(map(resolve, named))], launch.token())
