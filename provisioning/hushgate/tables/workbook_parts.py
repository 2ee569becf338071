"""A workbook's zipped parts: those that calamine needs, and what it would pass over.

Calamine holds a sheet as a full rectangle, with a copy of each text in each cell that has it, so
a small file could ask for any amount of memory.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator
from string import ascii_uppercase, digits
from typing import IO
from urllib.parse import unquote
from xml.etree import ElementTree

from hushgate.errors import HushgateError

MOST_BYTES = 2 << 30
MOST_EXPANSION = 100
FREE_BYTES = 32 << 20
"""Up to this size, a workbook may expand by any factor."""
FREE_CELLS = 10_000_000
MOST_SPARSENESS = 20
_READ_BYTES = 4 << 20

_ADDRESS = re.compile(rb"""r\s*=\s*["']([A-Za-z]*\d+)["']""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d+)""")
_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_NO_RESULT = re.compile(rb"f(?: [^>]*/)?>\s*(?:</(?:\w+:)?c>|<(?:\w+:)?v(?: ?/>|></))")
_BUILT_IN_FORMATS = {"2": "0.00", "9": "0%", "10": "0.00%"}
_PLAIN_FORMAT = re.compile(r"general|@|[#,]*[#0](?:_.| )*(?:;.*)?", re.IGNORECASE)
_SCHEMA = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class Package:
    """The parts that hold cells, zipped anew under their usual names, since programs differ in
    names and headers in more ways than calamine allows. It is refused beyond the limits."""

    def __init__(self, file: IO[bytes]) -> None:
        self._allowed = min(max(FREE_BYTES, MOST_EXPANSION * file.seek(0, 2)), MOST_BYTES)
        self.file, self.sheets, self.lack_results = io.BytesIO(), list[str](), set[str]()
        self._formats: list[str] = []
        with zipfile.ZipFile(file) as source:
            if (size := sum(part.file_size for part in source.infolist())) > self._allowed:
                raise _too_large()
            method = zipfile.ZIP_DEFLATED if size > FREE_BYTES else zipfile.ZIP_STORED
            with zipfile.ZipFile(self.file, "w", method, compresslevel=1) as target:
                self._copy(source, target)
        self.file.seek(0)

    def hidden(self, name: str, columns: Collection[int]) -> dict[tuple[int, int], str | None]:
        """By row and column, from 0: None for a formula without its result and, in `columns`,
        any number format that changes a number's text."""
        found: dict[tuple[int, int], str | None] = {}
        if name not in self.lack_results and not (columns and any(self._formats)):
            return found
        archive, row = zipfile.ZipFile(self.file), -1
        for _, line in ElementTree.iterparse(archive.open(_sheet(self.sheets.index(name)))):
            if line.tag.endswith("}row"):
                row, column = int(line.get("r", row + 2)) - 1, -1
                for cell in line:
                    letters = cell.get("r", "").rstrip(digits)
                    column = _column(letters.encode()) if letters else column + 1
                    is_bare = cell.get("t") not in ("str", "inlineStr") and len(cell)
                    if is_bare and not cell.findtext("{*}v") and cell.find("{*}f") is not None:
                        found[row, column] = None
                    elif is_bare and column in columns and cell.get("t", "n") == "n":
                        found[row, column] = "".join(self._formats[int(cell.get("s", 0)) :][:1])
                line.clear()
        return found

    def _copy(self, source: zipfile.ZipFile, target: zipfile.ZipFile) -> None:
        names = {it.replace("\\", "/").strip("/").lower(): it for it in source.namelist()}

        def links(part: str) -> dict[str, str]:
            """The parts that it names, by ID and by type."""
            folder, name = posixpath.split(f"/{part}".replace("\\", "/").lower())
            found = {}
            for link in ElementTree.fromstring(read(f"{folder}/_rels/{name}.rels".strip("/"))):
                path = posixpath.join(folder, unquote(link.get("Target", "")).replace("\\", "/"))
                if (path := posixpath.normpath(path).strip("/").lower()) in names:
                    kind = link.get("Type", "").rpartition("/")[2]
                    found[link.get("Id", "") if kind == "worksheet" else kind] = path
            return found

        def read(part: str) -> bytes:
            return source.read(names[part])

        main = links("")["officeDocument"] if "_rels/.rels" in names else "xl/workbook.xml"
        book, parts, lengths = ElementTree.fromstring(read(main)), links(main), []
        if (part := parts.get("sharedStrings", "xl/sharedstrings.xml")) in names:
            target.writestr("xl/sharedStrings.xml", texts := read(part))
            lengths = list(map(len, _TEXT_END.split(texts)))
        if (part := parts.get("styles", "xl/styles.xml")) in names:
            target.writestr("xl/styles.xml", styles := read(part))
            self._formats = _formats(ElementTree.fromstring(styles))
        for sheet in book.iterfind(".//{*}sheet"):
            link = next((it for key, it in sheet.items() if key.endswith("}id")), "")
            if part := parts.pop(link, ""):
                with target.open(_sheet(len(self.sheets)), "w", force_zip64=True) as copy:
                    self.sheets.append(sheet.attrib["name"])
                    for piece in _checked(source.open(names[part]), lengths, self._allowed):
                        copy.write(piece)
                        if _NO_RESULT.search(piece):
                            self.lack_results.add(self.sheets[-1])
        is_1904 = any(it.get("date1904") in ("1", "true") for it in book)
        for name, text in _index(len(self.sheets), is_1904).items():
            target.writestr(name, text)


def _sheet(index: int) -> str:
    return f"xl/worksheets/sheet{index}.xml"


def _index(count: int, is_1904: bool) -> dict[str, str]:
    """The parts that list that many sheets."""
    link = f'<Relationship Id="r{{}}" Type="{_SCHEMA}/{{}}" Target="/{{}}"/>'.format
    links = "".join(link(it, "worksheet", _sheet(it)) for it in range(count))
    sheets = "".join(f'<sheet name="{it}" r:id="r{it}"/>' for it in range(count))
    return {
        "_rels/.rels": f"<Relationships>{link(0, 'officeDocument', 'xl/workbook.xml')}"
        "</Relationships>",
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns:r="{_SCHEMA}"><workbookPr date1904="{is_1904:d}"/>'
        f"<sheets>{sheets}</sheets></workbook>",
    }


def _formats(styles: ElementTree.Element) -> list[str]:
    """For each style, its number format; nothing if that shows a plain number, or a date."""
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN_FORMATS | {it.get("numFmtId", ""): it.get("formatCode", "") for it in own}
    found = (codes.get(it.get("numFmtId", ""), "") for it in styles.iterfind("{*}cellXfs/{*}xf"))
    return [it if "0" in it and not _PLAIN_FORMAT.fullmatch(it) else "" for it in found]


def _too_large() -> HushgateError:
    return HushgateError(
        f"a workbook may expand to {MOST_EXPANSION} times its size, up to {MOST_BYTES >> 30} GiB, "
        "and this one expands further; save the sheet as CSV"
    )


def _checked(sheet: IO[bytes], lengths: list[int], allowed: int) -> Iterator[bytes]:
    """In pieces that end with a row, where they can. `lengths` are those of the shared texts."""
    height = width = cells = text_bytes = 0
    has_long_text, rest = max(lengths, default=0) > 100, b""
    while (data := sheet.read(_READ_BYTES)) or rest:
        rows, end, after = data.rpartition(b"row>")
        piece, rest = rest + (rows + end or data), after if end else b""
        addresses = b" ".join(_ADDRESS.findall(piece)).upper()
        columns = addresses.translate(None, digits.encode()).split()
        cells += len(columns)
        width = max([width, *(_column(letters) + 1 for letters in set(columns))])
        numbers = addresses.translate(None, ascii_uppercase.encode()).split()
        height = max([height, *map(int, set(numbers))])
        if has_long_text:
            text_bytes += sum(lengths[int(index)] for index in _SHARED_TEXT.findall(piece))
        if text_bytes > max(allowed, 8 * FREE_BYTES):
            raise _too_large()
        yield piece
    if height * width > max(FREE_CELLS, MOST_SPARSENESS * cells):
        raise HushgateError(
            f"a sheet spans {height:,} rows and {width:,} columns, nearly all empty; above "
            f"{FREE_CELLS:,} cells, one in {MOST_SPARSENESS} must be in use. Delete the stray cells"
        )


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = 26 * number + letter - ord("A") + 1
    return number - 1
