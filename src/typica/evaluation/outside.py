"""Prompts for another engine, and what it made of them."""

import json
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

from typica.corpus.records import CONVERSATIONS, Record, Table
from typica.corpus.tables import read_table
from typica.errors import InputError
from typica.evaluation.contenders import Contender, digest
from typica.evaluation.task import Passage, Task
from typica.models.model import Model

_TEXTS = ("generation", "generated_text", "completion", "output", "response", "text")
_PROMPTS = ("prompt", *CONVERSATIONS)


def exported_prompts(passages: Sequence[Passage], task: Task) -> str:
    """JSON Lines, which `typica generate -f` reads too."""
    lengths = {"min_new_tokens": 0 if task.replies else task.new_tokens, "max_new_tokens": task.new_tokens}
    lines = []
    for number, (prompt, *_) in enumerate(passages):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        lines.append(
            json.dumps({"id": number, **({"messages": messages} if task.chat else {"prompt": prompt}), **lengths})
        )
    return "\n".join(lines) + "\n"


def outside_rows(path: Path, model: Model, passages: Sequence[Passage], task: Task) -> list[Contender]:
    """One row, or one for each value of a `strategy` column."""
    table = read_table(path, (*_TEXTS, "id", *_PROMPTS, "strategy"))
    column = table.first_of(_TEXTS)
    if column is None:
        raise table.lacks("no column of generated text, such as text or completion", "rename one")
    by_strategy = defaultdict(list)
    for record in table.records:
        by_strategy[record.text("strategy").strip()].append(record)
    rows = []
    for strategy, records in by_strategy.items():
        name, given = f"{path.name}: {strategy}".removesuffix(": "), []
        for passage, record in zip(passages, _matched(name, table, records, passages), strict=True):
            text = record.text(column)
            echo = passage.prompt if isinstance(passage.prompt, str) and not task.is_answered_by(model) else ""
            text, count = task.cut(model, passage.prompt, text.removeprefix(echo))
            given.append((text, count >= task.new_tokens))
        rows.append(Contender(name, f"outside.{digest(given)}", given=given))
    return rows


def _matched(name: str, table: Table, records: list[Record], passages: Sequence[Passage]) -> list[Record]:
    """The record of each passage: by its id, or else by its prompt, or else in order."""
    prompts = table.first_of(_PROMPTS)
    if "id" not in table.columns and prompts is None:
        if len(records) != len(passages):
            raise InputError(f"{name} has {len(records):,} texts for {len(passages):,} prompts; give each its id.")
        return records

    def label(number: object, prompt: object) -> tuple[str, str]:
        said = [turn["content"] for turn in prompt] if isinstance(prompt, list) else [prompt if prompts else ""]
        return str(number).strip() if "id" in table.columns else "", " ".join(" ".join(map(str, said)).split())

    waiting: dict[tuple[str, str], deque[Record]] = defaultdict(deque)
    for record in records:
        waiting[label(record.text("id"), record.text_or_messages(prompts or ""))].append(record)
    labels = (label(number, passage.prompt if prompts else "") for number, passage in enumerate(passages))
    matched = [waiting[own].popleft() if waiting[own] else None for own in labels]
    if None in matched:
        raise InputError(
            f"{name} has no text for {matched.count(None):,} of the {len(passages):,} prompts (first: id "
            f"{matched.index(None)}); export them with the same model, data and settings, and answer each."
        )
    return [record for record in matched if record]
