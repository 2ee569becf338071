"""Turns the API's messages into the command line's."""

import logging
import re

from hushgate.errors import printable

_OPTION = re.compile(r"`([a-z_]+)=(?:True)?`")
_FLAGS = {
    "columns": "column",
    "measurements": "measurement",
    "jobs": "job",
    "keepers": "keeper",
    "functions": "function",
    "types": "type",
}


def for_the_terminal(message: str) -> str:
    """Names options by their flags. A message can quote an unattested peer, so it is escaped."""
    flagged = _OPTION.sub(lambda it: f"--{_FLAGS.get(it[1], it[1]).replace('_', '-')}", message)
    return "\n".join(map(printable, flagged.expandtabs().split("\n")))


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return for_the_terminal(super().format(record))
