"""The two files in which HUSE's authors give ratings: a Mechanical Turk batch, and a table of features."""

import math
from pathlib import Path

from typica.corpus.tables import read_table
from typica.errors import InputError
from typica.reports.results import HUMAN
from typica.studies.batches import Batch
from typica.studies.forms import form_for
from typica.studies.store import Study
from typica.studies.tasks import Task
from typica.studies.typicality import Judged

_OF_A_BATCH = ("ctx", "type", "out", "logp", "")
_FEATURES = ("HumanJudgement", "ModelProbability", "Label", "LengthOfUtterance")
_BY_MODEL = {"true": True, "1": True, "model": True, "false": False, "0": False, "human": False}


def study_of(batch: Batch, name: str) -> tuple[Study, list[int | None]]:
    """The study, and the place of each entry's task in it."""
    if lacking := [column for column in _OF_A_BATCH if column not in batch.columns]:
        column = f"Input.{lacking[0].upper()}0" if lacking[0] else "Answer.0"
        raise InputError(f"{batch.name} has no column task, and as a HUSE batch it lacks {column}; add one of them.")
    keys = [tuple(entry.cells.get(column, "").strip() for column in _OF_A_BATCH[:3]) for entry in batch.entries]
    models = list(dict.fromkeys(kind for _, kind, _ in keys if kind and HUMAN not in kind.lower()))
    if len(models) != 1:
        raise InputError(f"{batch.name} has {len(models)} types of text besides the human one; give exactly one.")
    passages: dict[str, int] = {}
    tasks: dict[tuple[str, ...], Task] = {}
    for key, entry in zip(keys, batch.entries, strict=True):
        context, kind, text = key
        if kind and key not in tasks:
            at, log_prob = passages.setdefault(context, len(passages)), entry.cells.get("logp", "")
            figures = {models[0]: _number(entry.place, "LOGP", log_prob, -math.inf, 0)}
            tasks[key] = Task(at, str(at), context, [text], "", [kind if kind in models else HUMAN], None, figures)
    places = {key: place for place, key in enumerate(tasks)}
    study = Study(name, "huse", batch.name, [HUMAN, *models], form_for("huse", (), reads_on=False), [*tasks.values()])
    return study, [places.get(key) for key in keys]


def read_features(path: Path) -> list[Judged]:
    table = read_table(path, [column.lower() for column in _FEATURES])
    spelt = {column.replace("_", ""): column for column in table.columns}
    rating, log_prob, label, length = (table.named(spelt.get(name.lower(), name)) for name in _FEATURES)
    texts = []
    for at, record in enumerate(table.records):
        if (by_model := _BY_MODEL.get(record.text(label).strip().lower())) is None:
            raise InputError(f"{record.place} has the label {record.text(label)!r:.40}; write True for a model's text.")
        mean, total, words = (
            _number(record.place, column, record.text(column), *bounds)
            for column, bounds in {rating: (0, 6), log_prob: (-math.inf, 0), length: (1, math.inf)}.items()
        )
        texts.append(Judged(mean, total / words, by_model, str(at)))
    return texts


def _number(place: str, column: str, text: str, least: float, most: float) -> float:
    """None of these figures reaches a thousand, so a comma can only be a decimal one."""
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and least <= value <= most):
        bounds = [f"{word} {bound}" for word, bound in (("at least", least), ("at most", most)) if math.isfinite(bound)]
        raise InputError(f"{place} has {text!r:.40} as its {column}; give a number, {' and '.join(bounds)}.")
    return value
