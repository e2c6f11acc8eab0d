"""Read a table: JSON, JSON Lines, CSV, TSV, Parquet, or a data set on the hub."""

import io
import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from typica.corpus.chat import as_messages
from typica.corpus.delimited import delimited_rows
from typica.corpus.files import name_of, read_bytes, read_text, refuse_if_large, suffix_of
from typica.corpus.records import MOST_RECORDS, Table, column_key
from typica.errors import InputError, TypicaError, first_line

JSON = (".json", ".jsonl", ".ndjson", ".jl")
TABLES = (*JSON, ".csv", ".tsv", ".parquet")
HUB = "hf:"
HUB_ROWS = 20_000
_HUB_NAME = re.compile(r"hf:([^:@]+)(?::([^@]+))?@(.+)")
_NOT_BLANK = re.compile(r"\S")

_log = logging.getLogger("typica")


def read_table(path: Path, expected: Collection[str]) -> Table:
    """`expected` are the column names by which to know a header."""
    name, suffix = name_of(path), suffix_of(path)
    if suffix == ".parquet":
        return numbered(name, _parquet_rows(path))
    if suffix in (".csv", ".tsv"):
        return Table.of(name, delimited_rows(read_text(path), name, expected, tabs=suffix == ".tsv"))
    values = list(islice(_json_values(read_text(path), name), MOST_RECORDS + 1))
    rows = _rows_within(values[0][1], expected) if len(values) == 1 else None
    return Table.of(name, values) if rows is None else numbered(name, rows)


def numbered(name: str, rows: Iterable[object]) -> Table:
    return Table.of(name, ((f"Row {number} of {name}", row) for number, row in enumerate(rows, 1)))


def read_hub_table(address: str) -> Table:
    """`hf:NAME@SPLIT` or `hf:NAME:CONFIG@SPLIT`."""
    if not (parts := _HUB_NAME.fullmatch(address)):
        raise InputError(f"{address} names no split; write hf:NAME@SPLIT, or hf:NAME:CONFIG@SPLIT.")
    try:
        import datasets
    except ImportError as error:
        raise InputError(f"{address} needs the datasets extra; run 'pip install datasets'.") from error
    try:
        rows = list(islice(datasets.load_dataset(parts[1], parts[2], split=parts[3], streaming=True), HUB_ROWS + 1))
    except Exception as error:  # a wrong name, split or licence, or the network
        raise InputError(f"{address} can't be read ({first_line(error)}); check the name and the network.") from error
    if len(rows) > HUB_ROWS:
        _log.warning("Reading only the first %s rows of %s.", f"{HUB_ROWS:,}", address)
    return numbered(address, rows[:HUB_ROWS])


def _parquet_rows(path: Path) -> list[object]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(read_bytes(path)))
        rows: list[object] = []
        size = 0
        for batch in file.iter_batches(256):  # its header gives the size before repeats are written out
            refuse_if_large(path, size := size + batch.nbytes)
            rows += batch.to_pylist()
            if len(rows) > MOST_RECORDS:
                break
    except TypicaError:
        raise
    except Exception as error:  # Arrow's own, or OSError
        raise InputError(f"{path} is not Parquet that opens ({first_line(error)}); save it again.") from error
    return rows


def _json_values(text: str, name: str) -> Iterator[tuple[str, object]]:
    """One after another, each on one line or several."""
    decoder, end, line = json.JSONDecoder(), 0, 1
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", end, found.start())
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            within = f" at line {error.lineno}" if error.lineno > line + 1 else ""
            raise InputError(
                f"The record at line {line} of {name} is not JSON ({error.msg}{within}); mend or remove it."
            ) from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"The record at line {line} of {name} is too deep or too large; remove it.") from error
        yield f"Line {line} of {name}", value
        line += text.count("\n", found.start(), end)


def _rows_within(value: object, expected: Collection[str]) -> list[object] | None:
    """The rows of a file's only value: a list, a list under one name, or columns as pandas writes them."""
    if isinstance(value, list):
        return None if value and as_messages(value) else value
    if not isinstance(value, dict) or not value:
        return None
    lists = [field for field in value.values() if isinstance(field, list) and field and not as_messages(field)]
    if len(records := [own for own in lists if isinstance(own[0], dict)]) == 1:
        return records[0]
    if not any(column_key(key) in expected for key in value):
        return lists[0] if len(lists) == 1 else None
    columns = [list(field.values()) if isinstance(field, dict) else field for field in value.values()]
    if all(
        isinstance(column, list) and not as_messages(column) and len(column) == len(columns[0]) for column in columns
    ):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return None
