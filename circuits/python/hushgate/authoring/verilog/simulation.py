"""Takes out of a source what only a simulator wants, and Yosys stumbles over."""

import re

_COMMENT_OR_STRING = re.compile(rb'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_BRACKETS = rb"\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"
_TASKS = rb"f?(?:display|write|strobe|monitor)[boh]?|dump\w+|finish|stop|info|warning"
_REPLACEMENTS = {
    # A module with no ports, which is a testbench.
    rb"\bmodule\s+[\w$]+\s*(?:#\s*%b\s*)?(?:\(\s*\)\s*)?;.*?\bendmodule\b(?:\s*:\s*\w+)?"
    % _BRACKETS: b"",
    rb"\bassert\s*%b\s*else\s*\$\w+\s*(?:%b\s*)?;" % (_BRACKETS, _BRACKETS): b"begin end",
    rb"(?<![\w$])\$(?:%b)\s*(?:%b\s*)?;" % (_TASKS, _BRACKETS): b"begin end",
    # Yosys would take a loop's counter for a latch. A real latch is still found among the gates.
    rb"\balways_comb\b": b"always @*",
}


def removed(text: bytes) -> bytes:
    """Lines keep their numbers."""
    text = re.sub(rb"\r\n?", b"\n", text)
    for pattern, replacement in _REPLACEMENTS.items():
        code = _COMMENT_OR_STRING.sub(lambda found: b" " * len(found[0]), text)
        parts, position = [], 0
        for found in re.finditer(pattern, code, re.DOTALL):
            start, end = found.span()
            parts += [text[position:start], replacement, b"\n" * text.count(b"\n", start, end)]
            position = end
        text = b"".join([*parts, text[position:]])
    return text
