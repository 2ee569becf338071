"""One job, as one party names and sees it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hushgate import _native
from hushgate.connection import Request
from hushgate.identity import Identity
from hushgate.manifest import Function
from hushgate.ports import Packed, Port


@dataclass(frozen=True)
class JobStatus:
    state: str
    """One of waiting, running, done, cancelled, failed, expired and released."""
    missing: list[str]
    detail: str

    @staticmethod
    def parse(body: bytes) -> "JobStatus":
        fields = json.loads(body)
        return JobStatus(fields["state"], fields["missing"], fields["detail"])


@dataclass(frozen=True)
class Job:
    function: Function
    role: str
    id: str
    member: str | None = None
    """Whose job a named party means, in a function with a group."""
    batch: int | None = None
    """The job's rows, which replicas must be told by a party that has no table."""

    @staticmethod
    def named(
        identity: Identity,
        function: str,
        id: str,
        member: str | None = None,
        batch: int | None = None,
    ) -> "Job":
        _native.check_name("a job", id)
        if member:
            _native.public_key_bytes(member)
        found = identity.manifest.function(function)
        return Job(found, identity.role_in(found), id, member, batch)

    @property
    def outputs(self) -> list[Port]:
        return self.function.outputs(self.role)

    def request(self, route: str, body: bytes = b"", **fields: Any) -> Request:
        name = {"function": self.function.name, "id": self.id, "member": self.member}
        return Request(route, {"job": name, **fields}, body)

    def decode(self, packed: Mapping[str, Packed]) -> dict[str, Any]:
        return {port.name: port.decode(packed[port.name]) for port in self.outputs if packed}

    def __str__(self) -> str:
        return f"{self.function.name}/{self.id}" + (f" of {self.member}" if self.member else "")
