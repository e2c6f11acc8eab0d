"""Human writing, from files, folders, the hub or memory."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from typica.corpus import tokenised
from typica.corpus.chat import Messages, last_reply
from typica.corpus.columns import Columns, Layout
from typica.corpus.files import name_of, suffix_of
from typica.corpus.folders import files_in
from typica.corpus.prose import read_prose
from typica.corpus.records import NoSuchColumnError, Record, Table
from typica.corpus.skips import Skips
from typica.corpus.tables import HUB, TABLES, numbered, read_hub_table, read_table
from typica.errors import InputError

Data = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Mapping[str, Any]]

MOST_CHARACTERS = 2**30
_DOCUMENT_BREAK = "<|endoftext|>"
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")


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
    looks_tokenised: bool
    columns: str  # those that were read, if any
    notes: list[str]  # what was left out, and what looks wrong

    @property
    def digest(self) -> str:
        """Of the content alone, so that it is the same in any format and under any name."""
        digest, numbers = hashlib.sha256(), dict[str, int]()
        for example in self.examples:
            group = numbers.setdefault(example.group, len(numbers))
            digest.update(f"{group} {example.prompt!a} {example.text}\0".encode())
        return digest.hexdigest()[:12]


def read_corpus(data: Data, columns: Columns, *, detokenize: bool = False) -> Corpus:
    """`data` is a path or a hub address, a list of `Path`, or a list of texts or records."""
    items = _items(data)
    reader = _Reader(columns)
    skips = reader.skips
    found: Iterator[Example]
    if isinstance(data, str | os.PathLike) or (items and all(isinstance(item, os.PathLike) for item in items)):
        names = [os.fspath(item) for item in items]
        name, found = ", ".join(names), (example for name in names for example in reader.source(name))
    else:
        name, found = "the data", reader.table(numbered("the data", items))

    examples, seen, size = [], set(), 0
    for example in map(_detokenized, found) if detokenize else found:
        if (size := size + len(example.text) + len(example.prompt or "")) > MOST_CHARACTERS:
            raise InputError(f"{name} holds more than {MOST_CHARACTERS:,} characters; use a part of it.")
        if not example.text.strip():
            skips.add("no human text", example.place)
        elif example.prompt is not None and not example.prompt:
            skips.add("no prompt", example.place)
        elif _HALF_A_CHARACTER.search(json.dumps([example.prompt, example.text], ensure_ascii=False)):
            skips.add("half a character, as from a cut emoji", example.place)
        elif (content := (str(example.prompt), example.text)) in seen:
            skips.add("the same text as an earlier one", example.place)
        else:
            seen.add(content)
            examples.append(example)
    notes = skips.sentences()
    if not examples:
        raise InputError(" ".join([f"There is no human text in {name}; give documents, or references.", *notes]))
    if is_tokenised := not detokenize and tokenised.looks_tokenised(example.text for example in examples):
        notes.append("The text looks tokenised, with spaces before its punctuation; --detokenize undoes that.")
    return Corpus(name, examples, bool(detokenize), is_tokenised, ", ".join(reader.layouts), notes)


def _items(data: Any) -> list[Any]:
    if isinstance(data, str) and ("\n" in data or len(data) > 1000):
        raise InputError("A string as the data is a path; to pass the text itself, put it in a list.")
    if isinstance(data, str | os.PathLike):
        return [data]
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise InputError(f"The data must be a path, or a list of texts or records, not a {type(data).__name__}.")
    frame: Any = data
    return list(frame.to_dict("records") if hasattr(frame, "iterrows") else data)  # pandas iterates over names


class _Reader:
    def __init__(self, columns: Columns) -> None:
        self.columns, self.skips, self.layouts = columns, Skips(), dict[str, None]()

    def source(self, name: str) -> Iterator[Example]:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises for an unknown user)
        if name.startswith(HUB):
            yield from self.table(read_hub_table(name))
        elif not os.path.isdir(path):  # noqa: PTH112 (Path raises for a long name)
            yield from self.file(path)
        else:
            for file in files_in(path, self.skips):
                try:
                    yield from self.file(file)
                except NoSuchColumnError:  # a catalogue beside the books, say
                    if self.columns != Columns():
                        raise
                    self.skips.add("no column of human text", str(file))

    def file(self, path: Path) -> Iterator[Example]:
        name = name_of(path)
        if suffix_of(path) in TABLES:
            yield from self.table(read_table(path, self.columns.expected))
        elif self.columns != Columns():
            raise InputError(f"{name} is plain text, and has no columns to name; each file is a group already.")
        else:
            texts = read_prose(path).removesuffix(_DOCUMENT_BREAK).split(_DOCUMENT_BREAK)
            places = [name] if len(texts) == 1 else [f"Text {number + 1} of {name}" for number in range(len(texts))]
            yield from (Example(place, place, None, text.strip()) for place, text in zip(places, texts, strict=True))

    def table(self, table: Table) -> Iterator[Example]:
        if table.records:
            layout = self.columns.find(table)
            self.layouts[str(layout)] = None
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
        if before and before[0]["role"] != "system" and (system := record.text("system")):
            before.insert(0, {"role": "system", "content": system})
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
