"""The keys of a grouped result: a label such as `nurse`, or `role=nurse, year=2024`."""

import re
from collections.abc import Mapping, Sequence

_TITLE = re.compile(r"(?:^|, )([^\W\d]\w*)=")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def key(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{title}={label}" for title, label in labels.items())


def labels(keys: Sequence[str]) -> list[dict[str, str]]:
    """For each key, its labels by the titles of their columns. A lone label's is "group"."""
    titles = _TITLE.findall(keys[0]) if keys else []
    pattern = re.compile(key(dict.fromkeys(titles, "(.+)")))
    found = [match.groups() for it in keys if (match := pattern.fullmatch(it))]
    if len(found) < len(keys) or len(set(titles)) < len(titles):
        return [{"group": it} for it in keys]
    return [dict(zip(titles, own, strict=True)) for own in found]


def is_integer(label: str) -> bool:
    return bool(_INTEGER.fullmatch(label))
