"""A training run on disk: the model so far, and the state that the run resumes from. docs/train.md gives the format."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from typica.errors import InputError, first_line
from typica.models.checkpoint import CARD, CARD_FORMAT, WEIGHTS_FILE, Checkpoint
from typica.models.modules import quietly
from typica.reports.charts import drawn
from typica.reports.results import Chart, Line, Panel
from typica.storage import write_whole, writing
from typica.training.plan import Course
from typica.training.recipe import Recipe

PLOT = "loss.svg"
_STATE, _DRAFTS = "resume.state", ".drafts"
_PLOTTED_POINTS = 150


def finished_course(folder: Path) -> Course | None:
    course = Checkpoint(str(folder), folder).card().get("course")
    return Course(**course) if course and course["finished"] else None


def save_state(folder: Path, course: Course, weights: dict[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
    """One file holds it all, so that its parts are always of one step."""
    tensors = dict(weights)
    for name, weight in weights.items():
        tensors |= {f"{name}:{part}": value for part, value in optimizer.state.get(weight, {}).items()}
    with _drafts(folder) as drafts:
        stored = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
        save_file(stored, drafts / _STATE, {"course": json.dumps(asdict(course))})


def restore_state(folder: Path, weights: dict[str, Tensor], optimizer: torch.optim.Optimizer) -> Course:
    """Put the weights and the optimizer as they were last saved, if they were."""
    if not (file := folder / _STATE).exists():
        return Course()
    try:
        with safe_open(file, "pt") as state, torch.no_grad():
            for name, weight in weights.items():
                weight.copy_(state.get_tensor(name))
            for key in state.offset_keys():
                name, _, part = key.partition(":")
                if part:
                    optimizer.state[weights[name]][part] = state.get_tensor(key).to(weights[name].device, copy=True)
            return Course(**json.loads(state.metadata()["course"]))
    except (SafetensorError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{file} is damaged ({first_line(error)}); delete it to train from the start.") from error


def save_model(folder: Path, recipe: Recipe, course: Course) -> None:
    with _drafts(folder) as drafts, quietly():
        # One file can be replaced at once. Left to decide about embeddings, peft asks the hub for the base model.
        options = {"save_embedding_layers": False} if hasattr(recipe.module, "peft_config") else {}
        recipe.module.save_pretrained(drafts, max_shard_size="1000GB", **options)
        recipe.tokenizer.save_pretrained(drafts)
        (drafts / "README.md").unlink(missing_ok=True)  # peft's blank form
        (drafts / CARD).write_text(_card(recipe, course))


def save_record(folder: Path, recipe: Recipe, course: Course) -> None:
    write_whole(folder / PLOT, drawn(_loss_chart(course)))
    write_whole(folder / CARD, _card(recipe, course))
    if course.finished:
        (folder / _STATE).unlink(missing_ok=True)


def _card(recipe: Recipe, course: Course) -> str:
    return json.dumps({"format": CARD_FORMAT, "kind": recipe.kind, "course": asdict(course), **recipe.card()})


@contextmanager
def _drafts(folder: Path) -> Iterator[Path]:
    """What is written there moves into `folder` once it is on the disk, the weights last."""
    drafts = folder / _DRAFTS
    shutil.rmtree(drafts, ignore_errors=True)  # what a killed run left half written
    try:
        with writing(drafts / CARD):
            yield drafts
            for file in sorted(drafts.iterdir(), key=lambda file: bool(WEIGHTS_FILE.fullmatch(file.name))):
                with file.open("r+b") as opened:
                    os.fsync(opened.fileno())
                file.chmod(drafts.stat().st_mode & 0o666)  # safetensors would let only the owner read
                file.replace(folder / file.name)
    except SafetensorError as error:
        raise InputError(f"{folder} can't be written ({first_line(error)}); check the disk.") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _loss_chart(course: Course) -> Chart:
    run = -(-len(course.training) // _PLOTTED_POINTS) or 1
    runs = [course.training[start : start + run] for start in range(0, len(course.training), run)]
    means = [(own[-1][0], sum(loss for _, loss in own) / len(own)) for own in runs]
    lines = [
        Line(label, [step for step, _ in points], [loss for _, loss in points])
        for label, points in (("training", means), ("validation", course.validation))
    ]
    return Chart("loss", "Loss", "", [Panel("Nats a token", "step", lines)])
