"""The runtime that a trial runs under. A trial has no real secret, so any evidence will do."""

import json
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from hushgate import _native
from hushgate.attestation.trust import Trust
from hushgate.errors import HushgateError
from hushgate.host.host_checks import Machine
from hushgate.host.own_collateral import START_SECONDS, first_quote
from hushgate.host.runtimes import sgx_lkl
from hushgate.trial import local

_ANY_PLATFORM = {"statuses": _native.PLATFORM_STATUSES, "flags": _native.PLATFORM_FLAGS}


@dataclass(frozen=True)
class Survey:
    """What a quote from this machine says, and the `[attestation]` table that accepts it."""

    report: Mapping[str, Any]
    table: str


@dataclass(frozen=True)
class Hosting:
    runtime: str = "software"
    direct: bool = False
    trust: Trust = field(default_factory=lambda: Trust(allow_simulated=True))
    survey: Survey | None = None

    @staticmethod
    def on_sgx(trust: Trust) -> "Hosting":
        """Checks the machine, and takes a first quote."""
        if missing := list(Machine().lacks(pccs=trust.source)):
            raise HushgateError(
                "this machine cannot host an enclave yet; to rehearse without SGX, add "
                "`direct=True`. It needs:" + "".join(f"\n- {line}" for line in missing)
            )
        trust = with_own_pccs(trust)
        found = survey(trust)
        return Hosting(
            "gramine", False, replace(trust, allow_simulated=found.report["simulated"]), found
        )

    @property
    def options(self) -> list[str]:
        """Those of `hushgate run`."""
        named = ["--runtime", self.runtime] * (self.runtime != "software")
        return [*named, *["--direct"] * self.direct]

    @property
    def flags(self) -> list[str]:
        """Beside collateral, as for quotes under the test root, the variable would be refused."""
        return ["--allow-simulated"] * bool(self.trust.allow_simulated and self.trust.source)

    @property
    def settings(self) -> dict[str, str]:
        """How a party's commands are to trust it."""
        trust = self.trust
        given = {
            "ALLOW_SIMULATED": int(trust.allow_simulated and not self.flags),
            "COLLATERAL": trust.source and trust.source.absolute().place,
            "SELF_SIGNED_PCCS": int(trust.self_signed_pccs),
            "MIN_EVALUATION": trust.min_evaluation,
        }
        return {f"HUSHGATE_{name}": str(value) for name, value in given.items() if value}

    @property
    def access(self) -> dict[str, Any]:
        """The same for the functions."""
        return asdict(self.trust)

    @property
    def is_protected(self) -> bool:
        return not self.trust.allow_simulated

    def account(self) -> Iterator[str]:
        """What the first quote said, for the head of a report."""
        if self.survey:
            report = self.survey.report
            root = "the test root, which proves nothing" if report["simulated"] else "Intel's root"
            yield f"This machine's quote verifies under {root}. This table accepts it:\n"
            yield f"{self.survey.table}\n"

    def endpoint(self) -> str:
        return sgx_lkl.ENDPOINT if self.runtime == "sgx-lkl" else local.free_endpoint()

    @contextmanager
    def running(
        self,
        folder: Path,
        endpoint: str,
        wrapper: Sequence[str] = (),
        settings: Mapping[str, str] | None = None,
    ) -> Iterator[subprocess.Popen[bytes]]:
        """As `local.running`, but a runtime that is slow to start is waited for."""
        key = {"SGXLKL_HD_KEY": "out/provider/disk.img.key"} if self.runtime == "sgx-lkl" else {}
        with local.running(
            folder, endpoint, wrapper, {**key, **(settings or {})}, self.options
        ) as it:
            if self.runtime != "software":
                local.await_evaluator(it, endpoint, START_SECONDS)
            yield it


SOFTWARE = Hosting()


def with_own_pccs(trust: Trust) -> Trust:
    """Without other collateral, the PCCS that this machine's quote provider asks."""
    if trust.collateral or not (own := Machine().pccs()):
        return trust
    is_self_signed = own.self_signed and str(own.place).startswith("https://")
    return replace(trust, collateral=own.place, self_signed_pccs=is_self_signed)


def survey(trust: Trust) -> Survey:
    """Verifies a first quote of this machine."""
    quote = first_quote()
    listed = re.findall(r"INTEL-[\w-]+", trust.collateral_for(quote, {}) or "")
    terms = _ANY_PLATFORM | {"advisories": listed}
    report = replace(trust, allow_simulated=True).verify(quote, terms, None)
    return Survey(report, _native.accepting_table(json.dumps(report)))
