"""What a peer trusts, and the check of an evaluator's evidence against it."""

import json
import logging
import re
import time
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from hushgate import _native
from hushgate.attestation import measuring
from hushgate.attestation.collateral import Source, evaluation
from hushgate.attestation.gramine_files import Package
from hushgate.errors import AttestationError, HushgateError
from hushgate.kinds.placement import program_for
from hushgate.manifest import Manifest

SIMULATION = "SIMULATION: the evidence is simulated, and nothing is protected from the host."

_log = logging.getLogger("hushgate")
_Verified = TypeVar("_Verified")


class Hardware(TypedDict, total=False):
    """The options for quotes from real SGX machines. `Trust` describes them."""

    self_signed_pccs: bool
    min_evaluation: int | None
    gramine_package: Path | str | None
    gramine_sha256: str | None


HARDWARE_SETTINGS = ("collateral", *Hardware.__annotations__)


@dataclass(frozen=True)
class Trust:
    """Measurements that are given replace those of this installation, unless a package is too."""

    measurements: Sequence[str] = ()
    collateral: Path | str | None = None
    allow_simulated: bool = False
    self_signed_pccs: bool = False
    """Leaves the PCCS's TLS certificate unchecked. Intel signs all that comes from it."""
    min_evaluation: int | None = None
    """The oldest TCB evaluation to accept. The manifest's least and the release's still hold."""
    gramine_package: Path | str | None = None
    """The host's Gramine as a `.deb` file, from which measurements are worked out."""
    gramine_sha256: str | None = None
    """That file's hash, as Gramine publishes it."""

    def __post_init__(self) -> None:
        if not all(re.fullmatch("[0-9a-fA-F]{64}", it) for it in self.measurements):
            raise HushgateError("a measurement is 64 hexadecimal digits, and they come in a list")
        if self.self_signed_pccs and not str(self.collateral).startswith("https://"):
            raise HushgateError("a self-signed PCCS is accepted, but no https:// PCCS is named")
        Package.of(self.gramine_package, self.gramine_sha256)

    def attest(self, evidence: str, manifest: Manifest, *, provisioned: bool) -> _native.Attested:
        """Checks a live evaluator. One that is not `provisioned` must have no manifest yet."""
        content = manifest.content if provisioned else None
        quote = quote_of(evidence)
        proof = self._verify(
            quote,
            lambda policy: _native.attest(evidence, content, policy),
            self._trusted(quote, with_loader=True, manifest=manifest),
            manifest.attestation,
            held=json.loads(evidence).get("collateral"),
        )
        _warn(json.loads(proof.report))
        return proof

    def attest_sealer(self, key: str, sealer: Mapping[str, Any], manifest: Manifest) -> None:
        """Checks that `key` was an evaluator's, by the quote that it has left in the journal."""
        quote = bytes.fromhex(sealer["quote"])
        report = self._verify(
            quote,
            lambda policy: _native.attest_sealer(key, json.dumps(sealer), policy),
            self._trusted(quote, with_loader=True, manifest=manifest),
            manifest.attestation,
        )
        _warn(json.loads(report))

    def renewed(self, evidence: str, manifest: Manifest) -> str | None:
        """Today's collateral for a live evaluator, once its evidence has verified with that."""
        self.attest(evidence, manifest, provisioned=True)
        return self.collateral_for(quote_of(evidence), manifest.attestation)

    def verify(
        self,
        quote: bytes,
        platforms: Mapping[str, Any],
        at: int | None,
        manifest: Manifest | None = None,
    ) -> dict[str, Any]:
        """Checks a saved quote, as of the Unix time `at`, and that it names `manifest` if given."""
        measurements = self._trusted(quote, with_loader=False, manifest=manifest)
        report = self._verify(
            quote, lambda it: _native.verify_quote(quote, it), measurements, platforms, at
        )
        if manifest and not json.loads(report)["report_data"].endswith(manifest.hash):
            raise AttestationError(
                f"the quote is genuine, but not from an evaluator of the manifest {manifest.hash}"
            )
        return _warn(json.loads(report))

    def verify_signed(
        self,
        issued: Mapping[str, Any],
        outputs: bytes,
        signature: bytes,
        manifest: Manifest,
        saved: tuple[int, str | None] | None,
    ) -> dict[str, Any]:
        """Checks a certificate, as of a `saved` Unix time and collateral, or else as of now."""
        quote = bytes.fromhex(issued["quote"])
        signed = (json.dumps(issued), outputs, signature, manifest.content)
        at, collateral = saved or (None, None)
        trust = replace(self, collateral=None, self_signed_pccs=False) if saved else self
        hint = ""
        if saved and collateral and not self.min_evaluation:
            # The holder chose that date, and could pick one before a flaw was known.
            today = _native.least_evaluation(int(time.time()))
            trust = replace(trust, min_evaluation=today)
            hint = (
                f"the certificate's collateral is older than TCB evaluation {today}, the least "
                "today; pass current `collateral=`, or accept an older one with `min_evaluation=`. "
            ) * (evaluation(collateral) < today)
        try:
            report = trust._verify(
                quote,
                lambda policy: _native.verify_certificate(*signed, policy),
                self._trusted(quote, with_loader=True, manifest=manifest),
                manifest.attestation,
                at,
                collateral,
            )
        except AttestationError as error:
            raise AttestationError(f"{hint}{error}") from None
        return _warn(json.loads(report))

    def collateral_for(
        self, quote: bytes, platforms: Mapping[str, Any], at: int | None = None
    ) -> str | None:
        """None for a quote that needs none, or if no source of it was named."""
        platform = _native.quote_platform(quote)
        if not (platform and self.source):
            return None
        by_date = _native.least_evaluation(int(time.time()) if at is None else at)
        return self.source.obtain(platform, max(self._least_evaluation(platforms), by_date))

    @property
    def source(self) -> Source | None:
        return Source(self.collateral, self.self_signed_pccs) if self.collateral else None

    def _least_evaluation(self, platforms: Mapping[str, Any]) -> int:
        return max(self.min_evaluation or 0, int(platforms.get("min_evaluation") or 0))

    def _trusted(
        self, quote: bytes, *, with_loader: bool, manifest: Manifest | None
    ) -> Sequence[str]:
        package = Package.of(self.gramine_package, self.gramine_sha256)
        if self.measurements and not package:
            return self.measurements
        own = measuring.trusted_measurements(
            on_hardware=_native.quote_platform(quote) is not None,
            with_loader=with_loader,
            program=program_for(manifest) if manifest else "default",
            package=package,
        )
        return [*self.measurements, *own]

    def _verify(
        self,
        quote: bytes,
        check: Callable[[str], _Verified],
        measurements: Sequence[str],
        platforms: Mapping[str, Any],
        at: int | None = None,
        held: str | None = None,
    ) -> _Verified:
        """`held` is a certificate's collateral, or a link holder's in place of a download."""
        would_download = self.source and self.source.is_server
        is_given = held and (would_download or at is not None)
        collateral = held if is_given else self.collateral_for(quote, platforms, at)
        policy = {
            "measurements": list(measurements),
            "allow_simulated": self.allow_simulated,
            "platforms": {**platforms, "min_evaluation": self._least_evaluation(platforms) or None},
            "collateral": collateral,
            "unix_time": int(time.time()) if at is None else at,
        }
        try:
            return check(json.dumps(policy))
        except AttestationError:
            if self.source and (platform := _native.quote_platform(quote)):
                self.source.forget(platform)
            raise


def quote_of(evidence: str | bytes) -> bytes:
    return bytes.fromhex(json.loads(evidence)["quote"])


def accepted_platforms(
    terms: Mapping[str, Any] | None, table: Path | None, also: Sequence[str]
) -> Mapping[str, Any]:
    """The `[attestation]` table of a TOML file, or else a manifest's `terms`, or else the default.

    `also` names more statuses, flags and advisories.
    """
    if table:
        try:
            terms = tomllib.loads(table.read_text("utf-8-sig"))["attestation"]
        except (ValueError, KeyError) as error:
            raise HushgateError(f"{table} has no [attestation] table in TOML: {error}") from None
    accepted: dict[str, Any] = {"statuses": ["UpToDate"], **(terms or {})}
    for name in also:
        is_flag, is_advisory = name in _native.PLATFORM_FLAGS, name.startswith("INTEL-")
        kind = "flags" if is_flag else "advisories" if is_advisory else "statuses"
        accepted[kind] = [*(accepted.get(kind) or ()), name]
    return accepted


def _warn(report: dict[str, Any]) -> dict[str, Any]:
    if report["simulated"]:
        _log.warning(SIMULATION)
    return report
