"""Sends a job's rows in segments and reads each one's outputs, so both directions work at once."""

from collections.abc import Sequence

import numpy as np

from hushgate import _native
from hushgate.errors import Refused
from hushgate.link.connection import Connection, Request
from hushgate.party.job import Job
from hushgate.ports import Packed

_SEGMENTS_IN_WINDOW = 8
_LEAST_SEGMENTS = 3
# Whole pairs of the engine's groups.
_ROW_UNIT = 512
_MOST_ROWS = 1 << 16
_MOST_BYTES = 2 << 20


def stream(
    connection: Connection,
    job: Job,
    requests: Sequence[Request],
    rows: int,
    rate: int,
    timeout: float,
) -> dict[str, Packed] | None:
    """The outputs, or None if the job must go whole: it is short, or cannot stream just now."""
    widths = {port.name: port.byte_length for port in job.function.inputs()}

    def width(request: Request) -> int:
        return sum(widths.get(name, 0) for name in request.fields.get("ports", ()))

    table = next((it for it in requests if 0 < width(it) * rows == len(it.body)), None)
    if table is None or not isinstance(table.body, bytes):
        return None
    window = _native.link_cadence(rate)[1]
    step = _step(window, width(table), job.function.row_bytes("outputs"))
    if not step or rows < _LEAST_SEGMENTS * step:
        return None
    content, length, ports = table.body, step * width(table), table.fields["ports"]
    first, *rest = (
        job.request(
            "stream",
            content[index * length : (index + 1) * length],
            ports=ports,
            batch=rows,
            first_row=index * step,
        )
        for index in range(-(-rows // step))
    )
    try:
        others = (it for it in requests if it is not table)
        *_, answer = connection.exchange(*others, first, slow=timeout)
    except Refused:
        # Sent whole, it is taken if others have yet to give, and else refused with the cause.
        return None
    expected = (rows - step) * len(answer) // step
    later = connection.exchange(*rest, expected_bytes=expected, slow=timeout, window=window)
    return _joined(job, [answer, *later], rows)


def _step(window: int, input_bytes: int, output_bytes: int) -> int:
    """The rows of a segment. A repeat must arrive at the same number."""
    wished = max(window // _SEGMENTS_IN_WINDOW // max(input_bytes, output_bytes), _ROW_UNIT)
    most = min(_MOST_ROWS, _MOST_BYTES // (input_bytes + output_bytes))
    return min(wished, most) // _ROW_UNIT * _ROW_UNIT


def _joined(job: Job, answers: Sequence[bytes], rows: int) -> dict[str, Packed]:
    """Each answer has its rows of the first port, then of the second, and so on."""
    columns = {it.name: np.empty((rows, it.byte_length), np.uint8) for it in job.outputs}
    row_bytes, row = sum(it.byte_length for it in job.outputs), 0
    for answer in answers:
        count, offset = len(answer) // row_bytes, 0
        for column in columns.values():
            target = column[row : row + count].reshape(-1)
            target[:] = np.frombuffer(answer, np.uint8, len(target), offset)
            offset += len(target)
        row += count
    return columns
