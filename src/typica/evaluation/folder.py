"""A run's texts and scores on disk. docs/compare.md gives the format."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from typica.errors import InputError
from typica.storage import append_lines, appended_lines

ROWS = "rows.json"


class Written(NamedTuple):
    text: str
    capped: bool


class Scores(NamedTuple):
    token_ids: list[int]
    surprisals: NDArray[np.float32]
    entropies: NDArray[np.float32]
    features: NDArray[np.float32]


class Log:
    """What one row has so far, by passage. With a folder, each addition is appended to a file there."""

    def __init__(self, folder: Path | None, key: str) -> None:
        self.text_file, self.score_file = (folder and folder / kind / f"{key}.jsonl" for kind in ("texts", "scores"))
        self.texts = {line["id"]: Written(line["text"], line["capped"]) for line in _lines(self.text_file, Written)}
        self.scores = {
            line["id"]: Scores(line["token_ids"], *(_unpacked(line[name]) for name in Scores._fields[1:]))
            for line in _lines(self.score_file, Scores)
            if line["id"] in self.texts
        }

    def add(self, texts: Mapping[int, Written], scores: Mapping[int, Scores]) -> None:
        """Scores go first: they count only once their text is there."""
        _append(self.score_file, scores)
        _append(self.text_file, texts)
        self.texts.update(texts)
        self.scores.update(scores)


def plain_key(name: str) -> str:
    """For a row whose name is one of ours."""
    return name.lower().replace(" ", "_").replace(":", "-")


def _lines(file: Path | None, kind: type[Written | Scores]) -> list[dict[str, Any]]:
    records = []
    for number, line in enumerate(appended_lines(file), 1):
        try:
            record = json.loads(line)
            records.append({name: record[name] for name in ("id", *kind._fields)})
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"Line {number} of {file} is damaged; delete that line, and it is made again.") from error
    return records


def _append(file: Path | None, entries: Mapping[int, Written] | Mapping[int, Scores]) -> None:
    if file is not None and entries:
        lines = (json.dumps({"id": index, **entry._asdict()}, default=_packed) for index, entry in entries.items())
        append_lines(file, lines)


def _packed(values: NDArray[np.float32]) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _unpacked(text: str) -> NDArray[np.float32]:
    return np.frombuffer(base64.b64decode(text), "<f4")
