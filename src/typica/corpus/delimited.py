"""CSV and TSV as people save them: with any separator, blank rows, or a title above the header."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

from typica.corpus.files import MOST_BYTES
from typica.corpus.records import NoSuchColumnError, column_key
from typica.errors import InputError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows

csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))  # a cell may hold a book


class _Header(NamedTuple):
    separator: str
    line: int  # its last
    columns: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.columns))

    def among(self, names: Collection[str]) -> set[str]:
        return set(self.columns).intersection(names)


class _BadQuotesError(InputError):
    pass


def delimited_rows(text: str, name: str, expected: Collection[str], *, tabs: bool) -> list[tuple[str, object]]:
    """The header is the first row that has one of the `expected` column names."""
    header = _find_header(text, name, expected, "\t" + _SEPARATORS if tabs else _SEPARATORS)
    if header.separator != "\t":
        return list(_rows(text, name, header, quotes=True))
    # Most programs that write tabs quote nothing, so a cell may begin with speech.
    lines = [line for line in text.split("\n")[header.line :] if line.strip()]
    has_a_row_a_line = all(line.count("\t") == len(header.columns) - 1 for line in lines)
    with suppress(_BadQuotesError):
        rows = list(_rows(text, name, header, quotes=True))
        if len(rows) == len(lines) or not has_a_row_a_line:
            return rows
    return list(_rows(text, name, header, quotes=False))


def _find_header(text: str, name: str, expected: Collection[str], separators: str) -> _Header:
    headers = []
    for separator, spaced in product(separators, (False, True)):
        reader = csv.reader(io.StringIO(text[: 2**20]), delimiter=separator, skipinitialspace=spaced)
        top = islice((row for row in reader if any(row)), _HEADER_WITHIN)
        rows = [_Header(separator, reader.line_num, [column_key(cell[:200]) for cell in row]) for row in top]
        headers += _header_among(rows, expected)
    if not headers:
        first = text.strip().partition("\n")[0][:80]
        raise NoSuchColumnError(
            f"{name} has no header with a column such as {' or '.join(islice(expected, 3))} "
            f"(it begins with {first!r}); add one, or name the columns."
        )
    header = max(headers, key=lambda own: (len(own.among(expected)), own.filled, -own.line))
    if twice := next((column for column in expected if header.columns.count(column) > 1), None):
        raise InputError(f"Line {header.line} of {name} has two columns named {twice}; rename one.")
    return header


def _header_among(rows: list[_Header], expected: Collection[str]) -> list[_Header]:
    """One, or none."""
    first = next((place for place, row in enumerate(rows) if row.among(expected)), None)
    if first is None:
        return []
    # A title may be a column's name too; a fuller row soon after it is then the header.
    header = max((row for row in rows[first : first + 4] if row.among(expected)), key=lambda row: row.filled)
    above = [row for row in rows if row.line == header.line - 1]
    is_doubtful = len(header.among(expected)) == 1 and not header.among(("prompt", "text"))
    is_data = is_doubtful and any(row.filled >= max(header.filled, 2) for row in above)  # a category named "story", say
    return [] if is_data else [header]


def _rows(text: str, name: str, header: _Header, *, quotes: bool) -> Iterator[tuple[str, object]]:
    *above, body = text.split("\n", header.line) if text.count("\n") >= header.line else (text, "")
    reader = csv.reader(
        io.StringIO(body),
        delimiter=header.separator,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=f"{header.separator} " in above[-1],
        strict=True,
    )
    width = max(place for place, column in enumerate(header.columns, 1) if column)
    line = header.line + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"Line {line} of {name} has {len(row)} cells under a header of {width}; "
                    f"put quotes around any text that holds {header.separator!r}."
                )
            is_header_again = [cell[:200].strip().lower() for cell in row] == header.columns
            if any(cell.strip() for cell in row) and not is_header_again:
                cells = zip(header.columns, [*row, *[""] * width], strict=False)
                yield f"Line {line} of {name}", {column: cell for column, cell in cells if column}
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise _BadQuotesError(
            f"The row at line {line} of {name} has a stray or unclosed quote ({error}); write quotes in a cell twice."
        ) from error
