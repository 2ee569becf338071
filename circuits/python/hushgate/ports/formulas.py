"""Keeps a spreadsheet from taking the text in a CSV file for a formula."""

import re

# Some spreadsheets split CSV at semicolons or tabs, so a cell can start after those too.
_START, _FORMULA = r"(?:^|(?<=[;\t\r\n]))", r"""(?='*[ "]*[-+=@])"""
_UNGUARDED, _GUARD = re.compile(_START + _FORMULA), re.compile(f"{_START}'{_FORMULA}")


def guarded(text: str) -> str:
    return _UNGUARDED.sub("'", text)


def unguarded(text: str) -> str:
    return _GUARD.sub("", text) if "'" in text else text
