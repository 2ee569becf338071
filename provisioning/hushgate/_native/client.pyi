from collections.abc import Callable, Sequence
from typing import final

EVALUATOR_ADDRESS: str
PEER_ADDRESS: str
DATAGRAM_BYTES: int
PAYLOAD_BYTES: int
GRANTS_PER_REVOCATION: int
MAX_WAIT_SECONDS: int
MEMBERS_PER_REQUEST: int
SIGNATURE_BYTES: int

# Why an evaluator has ended. With 0, the provider has stopped it.
EXIT_RENEWING: int
EXIT_STALE_STORE: int
EXIT_SUPERSEDED: int
EXIT_KEEPERS_LOST: int
EXIT_DISK_FAILED: int

@final
class Padded:
    """A request's body, whose zeros are made, and perhaps sealed, only as it is sent."""

    def __new__(cls, content: bytes, padding: int) -> Padded: ...
    def __len__(self) -> int: ...

@final
class SecretKey:
    def __new__(cls, text: str) -> SecretKey: ...
    @staticmethod
    def generate() -> SecretKey: ...
    @property
    def public(self) -> str: ...
    @property
    def looks_public(self) -> bool:
        """Every public key does, and one private key in sixteen of those from `wg genkey`."""
    @property
    def looks_private(self) -> bool:
        """Every key from `keygen` or `wg genkey` does, and one public key in sixteen."""
    def digests(self, rows: bytes, row_bytes: int) -> tuple[str, str]:
        """Two keyed digests of packed rows: one that ignores their order, and one that does not."""
    def reveal(self) -> str: ...
    def provisioning(self, disk_key: bytes, manifest: bytes) -> bytes:
        """The body of a provisioning request, with the store key that derives from this key."""
    def seal(self, receipt: str, content: bytes) -> Padded:
        """A stored input, padded to the receipt's rows."""
    def grant(self, terms: str) -> bytes:
        """The body of a grant: the stored input's key, then the terms."""
    def resuming(self, sealer: str, item: str) -> bytes:
        """The body that unlocks an item, which the evaluator with the key `sealer` has sealed."""
    def joining(self, manifest: bytes, terms: str) -> bytes:
        """The body that makes an enclave this party's: its pair secrets, then the terms."""
    def salted(self, programming: bytes) -> bytes:
        """A programming and a salt that only this key's holder can derive."""

@final
class Attested:
    """Made by `attest` alone."""

    @property
    def evaluator(self) -> str: ...
    @property
    def report(self) -> str: ...

@final
class Tunnel:
    def __new__(cls, key: SecretKey, endpoint: str, rate: int) -> Tunnel: ...
    def peer(self) -> str | None:
        """The evaluator's key once the link is up. Raises once it has ended."""
    @property
    def shortfall(self) -> tuple[int, int] | None:
        """The packets a second that the path carries, and the link's, if too many are lost."""
    @property
    def has_handshake_but_no_frame(self) -> bool:
        """If this lasts, the path drops datagrams of the full size."""
    def stream(self) -> int:
        """The descriptor of a new connection to the evaluator."""
    def forward(self, descriptor: int) -> None:
        """Takes over a local socket, and carries it to the evaluator."""
    def close(self) -> None: ...

@final
class Session:
    """Requests over one stream, whose descriptor it takes over. Watchers get the bytes moved."""

    def __new__(cls, descriptor: int, peer: str) -> Session: ...
    def ask_for_evidence(self, own_key: str, watcher: Callable[[int], None]) -> str: ...
    def ask_for_manifest(self, watcher: Callable[[int], None]) -> bytes:
        """The manifest in force. It is a claim until a quote names its hash."""
    @property
    def release(self) -> str | None:
        """What came with the evidence as the peer's release, until `trust` is called."""
    def trust(self, proof: Attested) -> None: ...
    def exchange(
        self,
        requests: Sequence[tuple[str, bytes | Padded]],
        watcher: Callable[[int], None],
        window: int | None = None,
    ) -> list[bytes]:
        """Raises `Refused` at the first refusal."""

def attest(evidence: str, manifest: bytes | None, policy_text: str) -> Attested: ...
def attest_sealer(key: str, sealer: str, policy_text: str) -> str:
    """Checks that `key` was a trusted evaluator's, and gives the report of its quote."""

def verify_certificate(
    issued: str, outputs: bytes, signature: bytes, manifest: bytes, policy_text: str
) -> str: ...
def verify_quote(quote: bytes, policy_text: str) -> str: ...
def accepting_table(report: str) -> str: ...
def quote_platform(quote: bytes) -> tuple[str, str] | None:
    """A hardware quote's FMSPC and issuing authority."""

def claimed_manifest(evidence: str) -> str | None:
    """The hash of the manifest that unverified evidence names, if it names one."""

def check_name(what: str, name: str) -> None: ...
def public_key_bytes(text: str) -> bytes: ...
def link_cadence(rate: int) -> tuple[int, int]:
    """The datagrams in each tick, and the bytes that may be under way."""
