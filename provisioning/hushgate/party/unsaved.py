"""Outputs between their arrival and their saving. The evaluator may have dropped them by then."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from hushgate.errors import HushgateError
from hushgate.party.identity import Identity
from hushgate.party.job import Job
from hushgate.ports import Packed
from hushgate.saving import replacing

# Saving more takes long enough to be killed in, and the evaluator keeps few such outputs.
_KEPT_AT_ONCE_BYTES = 1 << 20

_log = logging.getLogger("hushgate")


class Unsaved:
    def __init__(self, identity: Identity, job: Job) -> None:
        self._records, self._ports = identity.records, job.outputs
        # A job that is sent again, to another evaluator, has other outputs.
        where = self._records.jobs.evaluator(str(job)) or self._records.jobs.awaited_at(str(job))
        # Up to release 0.3.0, the whole manifest named the terms.
        runs = (
            f"{it} {job.role} {job} {where}"
            for it in (job.function.terms_hash, identity.manifest.hash)
        )
        names = (hashlib.sha256(it.encode()).hexdigest() for it in runs)
        files = [identity.records.folder / f"outputs-{it[:32]}.npz" for it in names]
        self._file = next((it for it in files if it.exists()), files[0])

    def load(self) -> dict[str, Packed] | None:
        if not self._file.exists():
            return None
        with np.load(self._file) as kept:
            return {it.name: kept[f"arr_{index}"] for index, it in enumerate(self._ports)}

    @contextmanager
    def keeping(self, outputs: Mapping[str, Packed]) -> Iterator[None]:
        """Unless the block succeeds, `outputs` stay among the party's records."""
        is_long = sum(it.nbytes for it in outputs.values()) > _KEPT_AT_ONCE_BYTES
        is_kept = is_long and self._keep(outputs)
        try:
            yield
        except BaseException:
            if is_kept or self._keep(outputs):
                place = f"kept in {self._records.folder}, and `hushgate job result` gives them"
            else:
                place = "at the evaluator for a short while, so run `hushgate job result` soon"
            _log.warning("The job has run. Its outputs are %s.", place)
            raise
        self._file.unlink(missing_ok=True)

    def _keep(self, outputs: Mapping[str, Packed]) -> bool:
        with suppress(HushgateError, OSError):
            self._records.create()
            with replacing(self._file, private=True) as file:
                np.savez(file, *(outputs[it.name] for it in self._ports))
            return True
        return False
