"""Prompts for another engine, and what it made of them."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

from typica.corpus.chat import Messages
from typica.corpus.records import CONVERSATIONS, Record, Table
from typica.corpus.tables import read_table
from typica.errors import InputError
from typica.evaluation.contenders import Contender, digest
from typica.evaluation.task import Passage, Task
from typica.models.model import Model

_TEXTS = ("generation", "generated_text", "completion", "output", "response", "text")
_PROMPTS = ("prompt", *CONVERSATIONS)
_EXPORTED_ID = re.compile(r"p\d+-[0-9a-f]{6}")
_START_TOKEN = re.compile(r"(<[^<>\s]{1,30}> ?)?")
_OPENS_A_WORD = re.compile(r"[\w(\[“‘$£€]")  # noqa: RUF001


def exported_prompts(passages: Sequence[Passage], task: Task) -> str:
    """JSON Lines, which `typica generate -f` reads too."""
    lengths = {"min_new_tokens": 0 if task.replies else task.new_tokens, "max_new_tokens": task.new_tokens}
    lines = []
    for number, passage in enumerate(passages):
        prompt = passage.prompt
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        asked = {"messages": messages} if task.chat else {"prompt": prompt}
        lines.append(json.dumps({"id": _id(number, passage), **asked, **lengths}))
    return "\n".join(lines) + "\n"


def outside_rows(path: Path, model: Model, passages: Sequence[Passage], task: Task) -> list[Contender]:
    """One row, or one for each value of a `strategy` column."""
    table = read_table(path, (*_TEXTS, "id", *_PROMPTS, "strategy"))
    if not table.records:
        raise InputError(f"{table.name} has no rows; have the exported prompts answered into it.")
    column = table.first_of(_TEXTS)
    if column is None:
        raise table.lacks("no column of generated text, such as text or completion", "rename one")
    by_strategy = defaultdict(list)
    for record in table.records:
        by_strategy[record.text("strategy").strip()].append(record)
    rows = []
    for strategy, records in by_strategy.items():
        name = f"{path.name}: {strategy}".removesuffix(": ")
        matched = _matched(name, table, records, passages)
        if failed := next((record for record in matched if record.fields.get(column) is None), None):
            raise InputError(f"{failed.place} has no {column}; have that prompt answered again.")
        texts, unused = [record.text(column) for record in matched], len(records) - len(matched)
        notes = [f"{name} has {unused:,} more texts than were used: only the first for each prompt counts."] * bool(
            unused
        )
        if not task.is_answered_by(model):
            texts = [_without_echo(str(passage.prompt), text) for passage, text in zip(passages, texts, strict=True)]
            if _were_stripped(texts, passages):
                texts = [*map(_spaced, passages, texts)]
                notes.append(
                    f"The texts of {name} had lost the spaces that join them to their prompts; those were put back."
                )
        cuts = (task.cut(model, passage.prompt, text) for passage, text in zip(passages, texts, strict=True))
        given = [(text, count >= task.new_tokens) for text, count in cuts]
        rows.append(Contender(name, f"outside.{digest(given)}", given=given, notes=notes))
    return rows


def _id(number: int, passage: Passage) -> str:
    """The hash keeps answers from being matched with another run's prompts."""
    return f"p{number}-{digest(passage.prompt)[:6]}"


def _without_echo(prompt: str, text: str) -> str:
    before, echo, after = text.partition(prompt)
    return after if echo and _START_TOKEN.fullmatch(before) else text


def _were_stripped(texts: list[str], passages: Sequence[Passage]) -> bool:
    spaced_humans = sum(passage.human[:1].isspace() for passage in passages)
    return spaced_humans > len(passages) / 2 and not any(text[:1].isspace() for text in texts)


def _spaced(passage: Passage, text: str) -> str:
    ends_a_word = passage.human[:1].isspace() and not str(passage.prompt)[-1:].isspace()
    return " " + text if ends_a_word and _OPENS_A_WORD.match(text) else text


def _matched(name: str, table: Table, records: list[Record], passages: Sequence[Passage]) -> list[Record]:
    """The record of each passage: by its exported id, or else by its prompt, or else in order."""

    def words(prompt: str | Messages) -> str:
        return " ".join((prompt if isinstance(prompt, str) else " ".join(turn["content"] for turn in prompt)).split())

    if any(_EXPORTED_ID.fullmatch(record.text("id").strip()) for record in records):
        labels = [record.text("id").strip() for record in records]
        wanted = [_id(*pair) for pair in enumerate(passages)]
    elif column := table.first_of(_PROMPTS):
        labels = [words(record.text_or_messages(column)) for record in records]
        wanted = [words(passage.prompt) for passage in passages]
    elif len(records) == len(passages) and "id" not in table.columns:
        return records
    else:
        raise InputError(
            f"The {len(records):,} texts of {name} can't be matched with the {len(passages):,} prompts; "
            "give each the id that was exported, or its prompt."
        )
    waiting: dict[str, deque[Record]] = defaultdict(deque)
    for label, record in zip(labels, records, strict=True):
        waiting[label].append(record)
    matched = [waiting[label].popleft() if waiting[label] else None for label in wanted]
    if None in matched:
        first = matched.index(None)
        raise InputError(
            f"{name} has no text for {matched.count(None):,} of the {len(passages):,} prompts (first: "
            f"{_id(first, passages[first])}); export them with the same model, data and settings, and answer each."
        )
    return [record for record in matched if record]
