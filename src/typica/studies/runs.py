"""The texts of a finished `compare` run, read without changing its folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from typica.errors import InputError, TypicaError, first_line
from typica.evaluation.folder import ROWS, plain_key
from typica.reports.results import HUMAN
from typica.storage import FORMAT
from typica.strategy import parse


class Setting(NamedTuple):
    """What stands around one passage's texts."""

    prompt: Any  # a text, or messages
    after: str
    group: str

    @property
    def before(self) -> str:
        if isinstance(self.prompt, str):
            return self.prompt
        return "\n\n".join(f"{message['role'].capitalize()}: {message['content']}" for message in self.prompt)


@dataclass(frozen=True)
class Material:
    folder: Path
    settings: dict[str, Any]
    passages: list[Setting]
    texts: dict[str, list[str]]  # by row

    @property
    def fills_gaps(self) -> bool:
        return "mode" not in self.settings

    @property
    def reads_on(self) -> bool:
        return self.fills_gaps or (self.settings["mode"] == "continuation" and not self.settings["chat"])

    def row(self, name: str) -> str:
        found = name if name in self.texts else next((own for own in self.texts if own.lower() == name.lower()), None)
        if found is None:
            raise InputError(f"{self.folder} has no row named {name!r}; choose from {', '.join(self.texts)}.")
        return found


def read_run(folder: Path) -> Material:
    if not (folder / "run.json").is_file():
        raise InputError(f"{folder} is no run folder; name one that 'typica compare -o' wrote.")
    try:
        run = json.loads((folder / "run.json").read_bytes())
        if run["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer Typica; upgrade.")
        if not (command := run["settings"].get("command", "compare")).startswith("compare"):
            raise InputError(f"{folder} holds a run of typica {command}; a study needs one of typica compare.")
        return _material(folder, run["settings"])
    except TypicaError:
        raise
    except (AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        raise InputError(
            f"The run in {folder} is unfinished or damaged ({first_line(error)}); give its compare command again."
        ) from error


def _material(folder: Path, settings: dict[str, Any]) -> Material:
    fills_gaps = "mode" not in settings
    if (folder / ROWS).exists():
        listed = json.loads((folder / ROWS).read_bytes())
    else:  # only a row of outside texts, or of a plug-in, needs that list
        names = json.loads((folder / "table.json").read_bytes())["rows"]
        listed = {"keys": {name: _key(name, fills_gaps) for name in names}}
    if fills_gaps:
        passages = [Setting(span["left"], span["right"], span["group"]) for span in _records(folder / "spans.jsonl")]
    else:
        prompts = [record.get("messages") or record["prompt"] for record in _records(folder / "prompts.jsonl")]
        groups = listed.get("groups") or map(str, prompts)
        passages = [Setting(prompt, "", group) for prompt, group in zip(prompts, groups, strict=False)]
    texts = {}
    for name, key in listed["keys"].items():
        stored = {record["id"]: record["text"] for record in _records(folder / "texts" / f"{key}.jsonl")}
        passages = passages[: len(stored)]  # all prompts are listed, even if the budget ran out
        texts[name] = [stored[at] for at in range(len(passages))]
    return Material(folder, settings, passages, {name: own[: len(passages)] for name, own in texts.items()})


def _records(file: Path) -> list[dict[str, Any]]:
    """The last line has no end while it is being written."""
    return [json.loads(line) for line in file.read_bytes().split(b"\n")[:-1]]


def _key(name: str, fills_gaps: bool) -> str:
    if fills_gaps or name == HUMAN:
        return plain_key(name)
    from typica.evaluation.contenders import strategy_row

    try:
        return strategy_row(parse(name)).key
    except TypicaError as error:
        raise LookupError(f"it doesn't say where the texts of {name} are") from error
