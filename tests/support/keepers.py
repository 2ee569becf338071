"""Keepers of their own for a site's evaluators, each under `hushgate keeper`."""

import signal
from contextlib import suppress

import hushgate
from hushgate.trial import local

from tests.support import commands
from tests.support.sites import eventually

_VOTES = "votes for 1 journals"


class Keepers:
    def __init__(self, site, count=3):
        self._site, self.addresses = site, [local.free_endpoint() for _ in range(count)]
        self.services = {}
        for index in range(count):
            self.start(index)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services.values():
            service.kill()

    def start(self, index):
        """The first is started with none to join, as an operator's would be."""
        join = self.addresses[:1] * bool(index)
        self.services[index] = commands.keeper(self._site.folder, self.addresses[index], join)

    def crash(self, index):
        """Its command starts another. Gives a function that waits until that one has the vote."""
        before = self._votes(index)
        self.services[index].send_signal(signal.SIGKILL)
        return lambda: self._await_vote(index, before)

    def replace(self, index):
        """The same for a machine that goes down and comes back."""
        self.services[index].kill()
        self.start(index)
        return lambda: self._await_vote(index, 0)

    def are_whole(self):
        with suppress(hushgate.Unavailable), self._site.provider() as provider:
            status = provider.status()
            return status["keepers"] == status["live_keepers"] == len(self.addresses)

    def _await_vote(self, index, before):
        eventually(lambda: self._votes(index) > before)
        eventually(self.are_whole)

    def _votes(self, index):
        return self.services[index].log.read_text().count(_VOTES)
