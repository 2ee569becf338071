"""The hospitals' statistics with one enclave for each hospital, narrated."""

from contextlib import ExitStack

from hushgate.errors import HushgateError
from hushgate.trial import local
from hushgate.trial.demo import Demo, traffic_view
from hushgate.trial.example import Example
from hushgate.trial.relay import Relay

_PLACEMENT = 'placement = "ring"'
# Five evaluators and the relay between them have to fit on one small machine.
_FEW_TICKS = "[network]\npackets_per_second = 100\n\n[store]\nsize = '2 MiB'\ntick_ms = 10\n"


class RingDemo(Demo):
    def perform(self, name: str) -> None:
        example = Example("hospitals", self._folder)
        self._endpoints = {party: local.free_endpoint() for party in example.function["rows"]}
        self._say(f"{example.about}, each with an enclave of its own.")
        self._say("This is a rehearsal without SGX: here a host could simply read its evaluator.")
        self._heading("provider", f"adds one line to the function, {_PLACEMENT}, and builds")
        file, heading = self._folder / "deployment.toml", f"[functions.{example.name}]\n"
        text = file.read_text().replace(heading, f"{heading}{_PLACEMENT}\n")
        file.write_text(text.partition("[network]")[0] + _FEW_TICKS)
        self._command(["build", file.name], {})
        with ExitStack() as hosts, Relay(next(iter(self._endpoints.values()))) as relay:
            self._heading("each party", "starts an evaluator on a machine of its own")
            for party, endpoint in self._endpoints.items():
                self._say(f"   $ hushgate run out/host --listen {endpoint}")
                hosts.enter_context(local.running(local.host_folder(self._folder, party), endpoint))
            self._form(relay)
            self._sum(example, relay)
        self._say(f"\nDone. The result is that of `hushgate demo {example.name}`.")

    def _form(self, relay: Relay) -> None:
        self._heading("provider", "attests and provisions them all")
        everywhere = [word for it in self._endpoints.values() for word in ("--endpoint", it)]
        self._as("provider", ["provision", "out", *everywhere])
        finisher, *others = self._endpoints
        self._heading(finisher, "makes its enclave its own; that one will finish the sum")
        self._as(finisher, ["ring", "join"])
        self._heading("the others", "do the same, and their enclaves attest each other")
        for party in others:
            self._as(party, ["ring", "join", "--finisher", relay.endpoint])

    def _sum(self, example: Example, relay: Relay) -> None:
        self._heading("each party", "gives its table to its own enclave, which sends masked sums")
        first = len(relay.seen)
        for step in example.steps():
            if step.arguments[0] == "submit":
                self._as(step.actor, step.arguments)
        if not relay.seen[first:]:
            raise HushgateError("the enclaves have sent each other nothing")
        self._say(f"   Between the enclaves, the hosts see: {traffic_view(relay.seen[first:])}")

    def _as(self, actor: str, arguments: list[str]) -> None:
        own = ["--endpoint", self._endpoints[actor]] if actor in self._endpoints else []
        settings = {"HUSHGATE_MANIFEST": "out/manifest.json", "HUSHGATE_ALLOW_SIMULATED": "1"}
        self._command([*arguments, "--key", f"{actor}.key", *own], settings)
