"""One party's attested links to all replicas, each worked on a thread of its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from hushgate.errors import HushgateError, Unavailable
from hushgate.party.client import Client
from hushgate.party.evaluators import Result


class Fleet:
    """A replica that is out of reach fails only what needs it. One that is untrusted fails all."""

    def __init__(self, endpoints: Sequence[str], connect: Callable[[str], Client]) -> None:
        self.endpoints = list(endpoints)
        self.clients: dict[int, Client] = {}

        def add(index: int) -> None:
            self.clients[index] = connect(endpoints[index])

        try:
            self._failures = self._attempt(add, range(len(endpoints)))
            for index, failure in self._failures.items():
                if failure and not (self.clients and isinstance(failure, Unavailable)):
                    raise self.blame(index, failure)
            if len({it.connection.evaluator for it in self.clients.values()}) < len(self.clients):
                raise HushgateError("two of the endpoints lead to the same replica")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for client in list(self.clients.values()):
            client.connection.close()

    def attempt(
        self, action: Callable[[int, Client], Result], replicas: Iterable[int] | None = None
    ) -> dict[int, Result | HushgateError]:
        """What `action` returned or raised at each of `replicas`, or at all of them."""

        def act(index: int) -> Result:
            if index not in self.clients:
                raise self._failures[index] or Unavailable("it has no link")
            return action(index, self.clients[index])

        return self._attempt(act, range(len(self.endpoints)) if replicas is None else replicas)

    def results(self, outcomes: Mapping[int, Result | HushgateError]) -> list[Result]:
        """Raises the first failure, if there is one."""
        results = []
        for index, outcome in outcomes.items():
            if isinstance(outcome, HushgateError):
                raise self.blame(index, outcome)
            results.append(outcome)
        return results

    def blame(self, index: int, error: HushgateError) -> HushgateError:
        error.args = (f"replica {self.endpoints[index]}: {error}",)
        return error

    def _attempt(
        self, action: Callable[[int], Result], replicas: Iterable[int]
    ) -> dict[int, Result | HushgateError]:
        def caught(index: int) -> Result | HushgateError:
            try:
                return action(index)
            except HushgateError as error:
                return error

        chosen, pool = list(replicas), ThreadPoolExecutor(len(self.endpoints))
        try:
            return dict(zip(chosen, pool.map(caught, chosen), strict=True))
        finally:
            # After Ctrl-C the threads end once their links are closed.
            pool.shutdown(wait=False)
