"""The hospitals' statistics with one enclave for each hospital, narrated."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from hushgate.errors import HushgateError
from hushgate.trial.cluster import Cluster
from hushgate.trial.demo import Demo, traffic_view
from hushgate.trial.example import Example
from hushgate.trial.relay import Relay

_PLACEMENT = 'placement = "ring"'
# Five evaluators and the relay between them have to fit on one small machine.
_FEW_TICKS = "[network]\npackets_per_second = 100\n\n[store]\nsize = '2 MiB'\ntick_ms = 10\n"


class RingDemo(Demo):
    def perform(self, example: Example) -> None:
        parties = list(example.function["rows"])
        self._say(f"{example.about}, each with an enclave of its own.")
        self._say("This is a rehearsal without SGX: here a host could simply read its evaluator.")
        self._heading("provider", f"adds one line to the function, {_PLACEMENT}, and builds")
        file, heading = self._folder / "deployment.toml", f"[functions.{example.name}]\n"
        text = file.read_text().replace(heading, f"{heading}{_PLACEMENT}\n")
        file.write_text(text.partition("[network]")[0] + _FEW_TICKS)
        self._command(["build", file.name], {})
        with (
            Cluster(self._folder, parties) as cluster,
            Relay(cluster.endpoints[parties[0]]) as relay,
        ):
            self._heading("each party", "starts an evaluator on a machine of its own")
            for endpoint in cluster.endpoints.values():
                self._say(f"   $ hushgate run out/host --listen {endpoint}")
            cluster.start()
            self._form(cluster, relay)
            self._sum(example, cluster, relay)
        self._say(f"\nDone. The result is that of `hushgate demo {example.name}`.")

    def _form(self, cluster: Cluster, relay: Relay) -> None:
        self._heading("provider", "attests and provisions them all")
        everywhere = [word for it in cluster.endpoints.values() for word in ("--endpoint", it)]
        self._as("provider", ["provision", "out", *everywhere])
        finisher, *others = cluster.endpoints
        self._heading(finisher, "makes its enclave its own; that one will finish the sum")
        self._as(finisher, ["ring", "join"], cluster)
        self._heading("the others", "do the same, and their enclaves attest each other")
        for party in others:
            self._as(party, ["ring", "join", "--finisher", relay.endpoint], cluster)

    def _sum(self, example: Example, cluster: Cluster, relay: Relay) -> None:
        self._heading("each party", "gives its table to its own enclave, which sends masked sums")
        first = len(relay.seen)
        for step in example.steps():
            if step.arguments[0] == "submit":
                self._as(step.actor, step.arguments, cluster)
        if not relay.seen[first:]:
            raise HushgateError("the enclaves have sent each other nothing")
        self._say(f"   Between the enclaves, the hosts see: {traffic_view(relay.seen[first:])}")

    def _as(self, actor: str, arguments: list[str], cluster: Cluster | None = None) -> None:
        own = ["--endpoint", cluster.endpoints[actor]] if cluster else []
        settings = {"HUSHGATE_MANIFEST": "out/manifest.json", "HUSHGATE_ALLOW_SIMULATED": "1"}
        self._command([*arguments, "--key", f"{actor}.key", *own], settings)


def demo(say: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="hushgate-demo-") as folder:
        RingDemo(Path(folder), say).perform(Example("hospitals", Path(folder)))
