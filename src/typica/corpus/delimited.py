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


def delimited_rows(text: str, name: str, expected: Collection[str], *, tabs: bool) -> list[tuple[str, object]]:
    """The header is the row that has most of the `expected` column names."""
    header = _find_header(text, name, expected, "\t" + _SEPARATORS if tabs else _SEPARATORS)
    if header.separator == "\t":  # most programs that write tabs quote nothing, so a cell may begin with speech
        with suppress(_BadQuotesError):
            return list(_rows(text, name, header, quotes=True))
    return list(_rows(text, name, header, quotes=header.separator != "\t"))


class _BadQuotesError(InputError):
    pass


def _find_header(text: str, name: str, expected: Collection[str], separators: str) -> _Header:
    candidates = []
    for separator, spaced in product(separators, (False, True)):
        reader = csv.reader(io.StringIO(text[: 2**20]), delimiter=separator, skipinitialspace=spaced)
        rows = islice((row for row in reader if any(row)), _HEADER_WITHIN)
        candidates += [_Header(separator, reader.line_num, [column_key(cell[:200]) for cell in row]) for row in rows]

    def merit(header: _Header) -> tuple[int, int]:
        return len(set(header.columns).intersection(expected)), -header.line

    header = max(candidates, key=merit, default=None)
    if header is None or not merit(header)[0]:
        first = text.strip().partition("\n")[0][:80]
        raise NoSuchColumnError(
            f"{name} has no header with a column such as {' or '.join(islice(expected, 3))} "
            f"(it begins with {first!r}); add one, or name the columns."
        )
    # A title may be a column's name too; a fuller row right under it is then the header.
    rivals = (other for other in candidates if merit(other)[0] == merit(header)[0] and other.line <= header.line + 3)
    header = max(rivals, key=lambda other: sum(map(bool, other.columns)))
    if twice := next((column for column in expected if header.columns.count(column) > 1), None):
        raise InputError(f"Line {header.line} of {name} has two columns named {twice}; rename one.")
    return header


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
