"""The ways to start an evaluator from its image, and a keeper."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from hushgate import installation
from hushgate.attestation.sizes import GIB
from hushgate.deployment.layout import Layout
from hushgate.deployment.memory import Memory
from hushgate.errors import HushgateError
from hushgate.host.runtimes import gramine, sgx_lkl, software
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Keepers, Launch
from hushgate.manifest import Manifest

NAMES = ("software", "sgx-lkl", "gramine")


def write_launch_files(layout: Layout, manifest: Manifest, memory: Memory) -> None:
    Launch.write(layout, manifest, memory)
    sgx_lkl.write_launch_files(layout, manifest)


@dataclass(frozen=True)
class Runtime:
    name: str = "software"
    direct: bool = False
    """Runs Gramine without SGX."""
    enclave_gib: int | None = None
    """Replaces the size that the build chose for the evaluator."""
    accept_power_cut_loss: bool = False
    """Runs SGX-LKL without making its writes reach the disk."""

    def __post_init__(self) -> None:
        installation.require_server("running an evaluator or a keeper")
        if self.name not in NAMES:
            raise HushgateError(f"there is no runtime {self.name}; choose from {', '.join(NAMES)}")
        for is_given, option, owner in (
            (self.direct, "`direct=True`", "gramine"),
            (self.enclave_gib, "`enclave_gib=`", "gramine"),
            (self.accept_power_cut_loss, "`accept_power_cut_loss=True`", "sgx-lkl"),
        ):
            if is_given and self.name != owner:
                raise HushgateError(f"{option} is for the runtime {owner}")

    @property
    def uses_sgx(self) -> bool:
        return self.name == "gramine" and not self.direct

    def evaluator(
        self, launch: Launch, address: str, store: Path, keepers: Keepers, *, is_restart: bool
    ) -> AbstractContextManager[Command]:
        """Makes the store if there is none. It is locked for a process that starts meanwhile."""
        match self.name:
            case "sgx-lkl":
                durable = not self.accept_power_cut_loss
                return sgx_lkl.evaluator(launch, address, store, keepers, durable=durable)
            case "gramine":
                size = self.enclave_gib and self.enclave_gib * GIB
                return gramine.evaluator(
                    launch, address, store, keepers, direct=self.direct, size=size
                )
        return software.evaluator(launch, address, store, keepers, is_restart=is_restart)

    def keeper(self, address: str, others: Keepers, folder: Path) -> Command:
        """`folder` is for launch files. SGX-LKL cannot attest, so its keeper is a plain process."""
        if self.name == "gramine":
            return gramine.keeper(address, others, folder, direct=self.direct)
        return software.keeper(address, others)

    def own_keepers(self, launch: Launch, address: str) -> Keepers:
        """Where an evaluator at `address` can reach a keeper that no other machine can."""
        if self.name == "sgx-lkl":
            return sgx_lkl.own_keepers(launch, address)
        return software.own_keepers(address)
