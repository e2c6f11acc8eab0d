"""Human writing, from files, folders, the hub or memory."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from typica.corpus import tokenised
from typica.corpus.chat import Messages, last_reply
from typica.corpus.columns import Columns, Layout
from typica.corpus.files import name_of, suffix_of
from typica.corpus.prose import read_prose
from typica.corpus.records import NoSuchColumnError, Record, Table
from typica.corpus.skips import Skips
from typica.corpus.tables import HUB, TABLES, numbered, read_hub_table, read_table
from typica.errors import InputError

Data = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Mapping[str, Any]]

MOST_FILES, MOST_CHARACTERS = 100_000, 2**30
_PROSE = (".txt", ".text", ".md", ".markdown", ".raw", ".tokens", ".docx")
_NOT_WRITING = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.I)


class Example(NamedTuple):
    place: str
    group: str  # examples of one group are not independent
    prompt: str | Messages | None  # None for a plain document
    text: str


@dataclass(frozen=True)
class Corpus:
    name: str
    examples: list[Example]
    detokenized: bool
    notes: list[str]  # what was left out, and what looks wrong

    @property
    def digest(self) -> str:
        """Of the content alone, so that it is the same in any format and under any name."""
        digest, numbers = hashlib.sha256(), dict[str, int]()
        for example in self.examples:
            group = numbers.setdefault(example.group, len(numbers))
            digest.update(f"{group} {example.prompt!a} {example.text}\0".encode(errors="surrogatepass"))
        return digest.hexdigest()[:12]


def read_corpus(data: Data, columns: Columns, *, detokenize: bool = False) -> Corpus:
    """`data` is a path or a hub address, a list of `Path`, or a list of texts or records."""
    items = _items(data)
    skips = Skips()
    found: Iterator[Example]
    if isinstance(data, str | os.PathLike) or (items and all(isinstance(item, os.PathLike) for item in items)):
        names = [os.fspath(item) for item in items]
        name, found = ", ".join(names), (example for name in names for example in _read(name, columns, skips))
    else:
        name, found = "the data", _from_table(numbered("the data", items), columns)

    examples, seen, size = [], set(), 0
    for example in map(_detokenized, found) if detokenize else found:
        if (size := size + len(example.text) + len(example.prompt or "")) > MOST_CHARACTERS:
            raise InputError(f"{name} holds more than {MOST_CHARACTERS:,} characters; use a part of it.")
        if not example.text.strip():
            skips.add("no human text", example.place)
        elif example.prompt is not None and not example.prompt:
            skips.add("no prompt", example.place)
        elif (content := (str(example.prompt), example.text)) in seen:
            skips.add("the same text as an earlier one", example.place)
        else:
            seen.add(content)
            examples.append(example)
    notes = skips.sentences()
    if not examples:
        raise InputError(" ".join([f"There is no human text in {name}; give documents, or references.", *notes]))
    if not detokenize and tokenised.looks_tokenised(example.text for example in examples):
        notes.append("The text looks tokenised, with spaces before its punctuation; --detokenize undoes that.")
    return Corpus(name, examples, bool(detokenize), notes)


def _items(data: Any) -> list[Any]:
    if isinstance(data, str) and ("\n" in data or len(data) > 1000):
        raise InputError("A string as the data is a path; to pass the text itself, put it in a list.")
    if isinstance(data, str | os.PathLike):
        return [data]
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise InputError(f"The data must be a path, or a list of texts or records, not a {type(data).__name__}.")
    frame: Any = data
    return list(frame.to_dict("records") if hasattr(frame, "iterrows") else data)  # pandas iterates over names


def _read(name: str, columns: Columns, skips: Skips) -> Iterator[Example]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises for an unknown user)
    if name.startswith(HUB):
        yield from _from_table(read_hub_table(name), columns)
    elif not os.path.isdir(path):  # noqa: PTH112 (Path raises for a long name)
        yield from _from_file(path, columns)
    else:
        for file in _files_in(path, skips):
            try:
                yield from _from_file(file, columns)
            except NoSuchColumnError:  # a catalogue beside the books, say
                if columns != Columns():
                    raise
                skips.add("no column of human text", str(file))


def _files_in(folder: Path, skips: Skips) -> list[Path]:
    found = list(islice(_walk(folder), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise InputError(f"{folder} holds more than {MOST_FILES:,} files; use a part of it.")
    files = []
    for file in sorted(found, key=Path.as_posix):
        if suffix_of(file) in (*_PROSE, *TABLES) and file.is_file() and not _NOT_WRITING.fullmatch(file.name):
            files.append(file)
        else:
            skips.add("a name that marks no text or table", str(file))
    if sum(file.stat().st_size for file in files) > MOST_CHARACTERS:
        raise InputError(f"{folder} holds more than {MOST_CHARACTERS // 2**30} GiB; use a part of it.")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files and editors' locks are left out, and so are run folders, whose texts are a model's."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._" and not Path(parent, name, "run.json").exists()]
        yield from (Path(parent, name) for name in files if name[0] not in ".~")


def _from_file(path: Path, columns: Columns) -> Iterator[Example]:
    if suffix_of(path) in TABLES:
        yield from _from_table(read_table(path, columns.expected), columns)
    elif columns != Columns():
        raise InputError(f"{name_of(path)} is plain text, and has no columns to name; each file is a group already.")
    else:
        yield Example(name_of(path), name_of(path), None, read_prose(path))


def _from_table(table: Table, columns: Columns) -> Iterator[Example]:
    if table.records:
        layout = columns.find(table)
        yield from (_from_record(record, layout) for record in table.records)


def _from_record(record: Record, layout: Layout) -> Example:
    prompt: str | Messages | None = None
    if len(layout.prompt) == 1:
        prompt = record.text_or_messages(layout.prompt[0])
    elif layout.prompt:
        prompt = "\n\n".join(filter(None, (record.text(column).strip() for column in layout.prompt)))
    text = record.text_or_messages(layout.reference)
    if not isinstance(text, str):
        before, text = last_reply(text)
        prompt = before or prompt or []
    if isinstance(prompt, str):
        if prompt.startswith(" "):  # the cells are padded, so the spaces at their join mean nothing either
            prompt, text = prompt.strip(" "), text.strip(" ")
        prompt = _plain(prompt) if prompt.strip() else ""
    group = (layout.group and record.text(layout.group).strip()) or (str(prompt) if prompt else record.place)
    return Example(record.place, group, prompt, _plain(text) if prompt else _plain(text).strip())


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _detokenized(example: Example) -> Example:
    prompt = tokenised.detokenize(example.prompt) if isinstance(example.prompt, str) else example.prompt
    return example._replace(prompt=prompt, text=tokenised.detokenize(example.text))
