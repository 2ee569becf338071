"""Copies a design to where Yosys runs, in a form that can read no other file.

Yosys reads files for `include, for $readmem, and for a module whose escaped name is a path. Macros
can glue text together, so each ` $ and \\ is judged, by a rule that holds whatever follows it, and
whether or not Yosys agrees that it is in a string or a comment.
"""

import codecs
import os
import re
from pathlib import Path

from hushgate.authoring.confinement.trust import NeedsTrust, within
from hushgate.authoring.verilog import simulation
from hushgate.errors import HushgateError
from hushgate.loading import as_source

PREAMBLE = "verilog_defaults -add -nodpi\n"
"""Starts each script. A DPI import could call any function of the C library."""
MOST_BYTES = 256 << 20
_MOST_NESTING = 64
_STRING = rb'"(?:\\[^\n]|[^"\\\n])*"'
_TOKEN = re.compile(
    rb'(?P<comment>//[^\n]*|/\*.*?\*/)|`include[ \t]*"(?P<include>[^"\n]*)"'
    rb'|(?P<reader>\$readmem[bh]\s*\(\s*)"(?P<table>[^"\n]*)"(?=\s*,)'
    rb'|(?P<string>%b)|(?P<joint>\\\n)|(?P<escaped>\\[^\s"`/$][^\s"`/]*(?=\s))'
    rb'|(?P<directive>`\w*)|(?P<task>\$\w*)|["\\]' % _STRING,
    re.DOTALL,
)
# None is the start of a longer name that reads a file.
_TASKS = b"""
    acos asin atan bits bitstoreal ceil clog2 cos countbits countones dimensions display error exp
    fatal finish floor high info isunknown itor left ln log10 low onehot onehot0 pow realtime
    realtobits right rtoi signed sin size sqrt stop tan time unsigned warning
""".split()


def text_of(file: Path) -> bytes:
    """Without what only a simulator wants."""
    if file.stat().st_size > MOST_BYTES:
        raise HushgateError(f"{file.name} has over {MOST_BYTES >> 20} MiB")
    return simulation.removed(as_source(file).read_bytes().removeprefix(codecs.BOM_UTF8))


class Copy:
    """`text` is the design with its includes. Its tables and other modules go to `folder`."""

    def __init__(self, path: Path, folder: Path) -> None:
        self._home, self.folder = path.parent, folder
        self.has_macros, self._needs_no_macros, self._bytes = False, "", 0
        self._tables: dict[Path, str] = {}
        self.text = self._confined(path, b"/dev/stdin", ())

    def add_module(self, name: str) -> bool:
        """Whether there is a file of that name beside the design, and it was not here yet."""
        for file in (f"{name}.v", f"{name}.sv"):
            if not (self.folder / file).exists() and (own := within(self._home, file)).is_file():
                (self.folder / file).write_bytes(self._confined(own, b"./" + _label(file), ()))
                return True
        return False

    def _confined(self, file: Path, label: bytes, including: tuple[Path, ...]) -> bytes:
        text, parts, position, joints = text_of(file), list[bytes](), 0, 0
        if re.search(rb"[\x00-\x08\x0e-\x1f]", text):
            # Yosys drops the text after a zero byte, up to the end of its buffer.
            raise NeedsTrust(f"a control character in {file.name}")
        self._bytes += len(text) + 1024
        if self._bytes > MOST_BYTES or len(including) > _MOST_NESTING:
            raise HushgateError("its includes are too large, or nested too deep")
        for token in _TOKEN.finditer(text):
            plain, position = text[position : token.start()], token.end()
            if joints and b"\n" in plain:
                # Continued lines are joined, and the lines after them keep their numbers.
                plain, joints = plain.replace(b"\n", b"\n" * (joints + 1), 1), 0
            joints += bool(token["joint"])
            if token["include"] is None:
                parts += [plain, self._replacement(token, file)]
            else:
                included = self._included(os.fsdecode(token["include"]), (*including, file))
                parts += [plain, included, b'\n`line %d "%b" 2\n' % (_line(token), label)]
            if self.has_macros and self._needs_no_macros:
                raise NeedsTrust(f"{self._needs_no_macros} in a design that defines macros")
        return b"".join([*parts, text[position:].replace(b"\n", b"\n" * (joints + 1), 1)])

    def _replacement(self, token: re.Match[bytes], file: Path) -> bytes:
        text, kind = token[0], token.lastgroup
        if kind == "comment":
            return re.sub(rb'[`$"\\]', b" ", text)
        if kind == "joint":
            return b" "
        if kind == "table":
            self._needs_no_macros = "$readmem"
            return b'%b"%b"' % (token["reader"], self._table(os.fsdecode(token["table"]), file))
        self.has_macros |= kind == "directive" and b"`define".startswith(text[:7])
        if kind == "escaped":
            self._needs_no_macros = "an escaped name"
        if not _is_harmless(kind, text):
            shown = text[:40].decode("ascii", "replace")
            raise NeedsTrust(f"{shown} in line {_line(token)} of {file.name}")
        return text

    def _found(self, name: str, naming: Path) -> Path:
        """Beside the design, or else beside the file that names it."""
        file = within(self._home, name)
        return file if file.is_file() else within(naming.parent, name)

    def _included(self, name: str, including: tuple[Path, ...]) -> bytes:
        file, label = self._found(name, including[-1]), _label(name)
        if not file.is_file():
            # Yosys's own mark, which is an error unless an `ifdef leaves it out.
            return b"`file_notfound %b" % label
        if file in including:
            return b""
        return b'\n`line 1 "%b" 1\n%b' % (label, self._confined(file, label, including))

    def _table(self, name: str, naming: Path) -> bytes:
        if not (file := self._found(name, naming)).is_file():
            raise HushgateError(f"{name}: there is no such file")
        if file not in self._tables:
            self._tables[file] = f"table{len(self._tables)}.mem"
            (self.folder / self._tables[file]).write_bytes(as_source(file).read_bytes())
        return self._tables[file].encode()


def _label(name: str) -> bytes:
    return re.sub(rb"[^\w.]", b"_", os.fsencode(name))


def _line(token: re.Match[bytes]) -> int:
    return token.string.count(b"\n", 0, token.start()) + 1


def _is_harmless(kind: str | None, text: bytes) -> bool:
    match kind:
        case "string":
            return not re.search(rb"[`$\\]|DPI", text)
        case "escaped":
            return b"readmem" not in text
        case "directive":
            return not (b"`include".startswith(text[:8]) or text.startswith(b"`file_"))
        case "task":
            return text[1:] in _TASKS
    return False
