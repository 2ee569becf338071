"""What a machine needs to host a real enclave, from the processor to the PCCS."""

import os
import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hushgate.attestation import gramine_files
from hushgate.attestation.collateral import Source
from hushgate.attestation.sizes import GIB, SIZES
from hushgate.errors import HushgateError
from hushgate.host.quote_provider import SETTINGS_FILE, collateral_source
from hushgate.host.runtimes import command

_AESM = "var/run/aesmd/aesm.socket"
_AESM_PACKAGES = "sgx-aesm-service libsgx-aesm-ecdsa-plugin libsgx-aesm-quote-ex-plugin"
_CLOCK = "a clock that never steps back, since Gramine then exits with all open jobs"
_CHRONY = "in chrony.conf, delete `makestep` and add `leapsecmode slew`"


@dataclass(frozen=True)
class Machine:
    """Each check gives lines of a missing thing, a colon, and the remedy."""

    root: Path = Path("/")

    def lacks(self, enclave_bytes: int = SIZES[0], pccs: Source | None = None) -> Iterator[str]:
        """Only the PCCS is asked anything over the network."""
        yield from self._gramine()
        yield from self._devices()
        yield from self._epc(enclave_bytes)
        yield from self._aesmd()
        yield from self._quote_provider(pccs)
        yield from self._clock()

    def pccs(self) -> Source | None:
        """Where Intel's quote provider is set to get collateral."""
        return collateral_source(self._text(SETTINGS_FILE))

    def _gramine(self) -> Iterator[str]:
        try:
            gramine_files.installed()
            said = command.output("gramine-sgx", "--version", remedy=gramine_files.REMEDY)
        except HushgateError as error:
            yield f"Gramine: {error}"
            return
        if not re.match(rf"Gramine {re.escape(gramine_files.VERSION)}(?!\d)", said):
            yield f"Gramine {gramine_files.VERSION}, not {said.strip()}: {gramine_files.REMEDY}"

    def _devices(self) -> Iterator[str]:
        enclave, provision = (self.root / f"dev/sgx_{it}" for it in ("enclave", "provision"))
        flags = self._text("proc/cpuinfo").split()
        if enclave.exists():
            if not os.access(enclave, os.R_OK | os.W_OK):
                yield f"access to {enclave}: join the group that owns it"
            # In a pod, only aesmd's container is given this one.
            if not provision.exists() and not self._has_aesmd():
                yield f"{provision}, which aesmd opens: pass it into this container or guest"
        elif any((self.root / it).exists() for it in ("dev/isgx", "dev/sgx/enclave")):
            yield f"{enclave}: remove Intel's old driver, and use that of Linux 5.11 or later"
        elif "sgx" not in flags:
            yield f"{enclave}: use an Intel server with SGX on in its BIOS, and Linux 5.11 or later"
        elif "sgx_lc" not in flags:
            yield f"{enclave}: turn on Flexible Launch Control in the BIOS, if it has that"
        else:
            yield f"{enclave}: use a kernel with CONFIG_X86_SGX, or pass it into this container"

    def _epc(self, enclave_bytes: int) -> Iterator[str]:
        """Linux tells the size since 5.17."""
        nodes = self.root.glob("sys/devices/system/node/node*/x86/sgx_total_bytes")
        if 0 < (total := sum(int(node.read_text()) for node in nodes)) < enclave_bytes:
            yield (
                f"{enclave_bytes / GIB:g} GiB of enclave memory (EPC), not {total / GIB:.2f}, or "
                "paging will cost ticks and show the host the work: raise PRMRR in the BIOS"
            )

    def _has_aesmd(self) -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(2)
            return client.connect_ex(str(self.root / _AESM)) == 0

    def _aesmd(self) -> Iterator[str]:
        if self._has_aesmd():
            return
        if (self.root / _AESM).parent.is_dir():
            yield f"the quoting service at {self.root / _AESM}: systemctl restart aesmd"
        else:
            yield f"the quoting service: apt install {_AESM_PACKAGES}"

    def _quote_provider(self, given: Source | None) -> Iterator[str]:
        if not any(self._libraries()):
            yield "the quote provider: apt install libsgx-dcap-default-qpl, then restart aesmd"
        own = self.pccs()
        if not (source := given or own):
            yield (
                f'a PCCS in {self.root / SETTINGS_FILE}: set "pccs_url" or "collateral_service" '
                "there, in valid JSON"
            )
        elif source.is_server:
            try:
                source.reach()
            except HushgateError as error:
                is_own_certificate = source == own and "CERTIFICATE_VERIFY_FAILED" in str(error)
                yield (
                    f'trust in the PCCS\'s certificate: set "use_secure_cert": false in '
                    f"{self.root / SETTINGS_FILE}, which is safe as Intel signs all that it serves"
                    if is_own_certificate
                    else f"a PCCS that answers: {error}"
                )

    def _libraries(self) -> Iterator[Path]:
        for folder in ("usr/lib/x86_64-linux-gnu", "usr/lib64", "usr/lib", "usr/local/lib"):
            yield from (self.root / folder).glob("libdcap_quoteprov.so*")

    def _clock(self) -> Iterator[str]:
        running = {self._text(it).strip() for it in self.root.glob("proc/[0-9]*/comm")}
        if "systemd-timesyn" in running:
            yield f"{_CLOCK}: replace systemd-timesyncd by chrony, and {_CHRONY}"
        if "ntpd" in running:
            yield f"{_CLOCK}: replace ntpd by chrony, and {_CHRONY}"
        if "chronyd" in running:
            files = [*self.root.glob("etc/chrony.conf"), *self.root.glob("etc/chrony/**/*.conf")]
            text = "\n".join(map(self._text, files))
            steps = re.search(r"^\s*(makestep|initstepslew)\b", text, re.MULTILINE | re.IGNORECASE)
            if steps or not re.search(r"^\s*leapsecmode\s+slew", text, re.MULTILINE):
                yield f"{_CLOCK}: {_CHRONY}"

    def _text(self, path: Path | str) -> str:
        try:
            return (self.root / path).read_text("utf-8", "replace")
        except OSError:
            return ""
