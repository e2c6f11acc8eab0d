"""HUSE's second feature: a text's log-probability under a sampler, as against the plain model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from typica.decoding.replay import replayed
from typica.decoding.windows import stretches
from typica.errors import ModelError
from typica.evaluation.setup import identity
from typica.evaluation.task import Task as Writing
from typica.models.model import Model
from typica.sampling.sampler import Sampler
from typica.storage import is_same
from typica.strategy import Strategy, parse
from typica.studies.runs import Material
from typica.studies.tasks import Task

PLAIN_SHARE = 0.1  # mixed into a sampler that drops tokens, or it could never have written a person's text
_DROP_NOTHING = ("pure", "temperature", "repetition-penalty")


def with_log_probs(
    model: Model,
    material: Material,
    tasks: Sequence[Task],
    samplers: Sequence[str],
    progress: Callable[[int, int], None],
) -> list[Task]:
    """A sampler's text is scored under that sampler, and a person's under each."""
    settings = material.settings
    if not is_same(settings["model"], identity(model)):
        raise ModelError(f"{model.name} is not the model that wrote {material.folder}; name that one with --model.")
    writing = Writing(settings["mode"] == "reply", settings["chat"], settings["max_new_tokens"], 0)
    strategies, scored = {name: parse(name) for name in samplers}, list[Task]()
    for task in tasks:
        own = {name: strategies[name] for name in (task.systems if task.systems[0] in strategies else samplers)}
        figures = _log_probs(model, writing, material.passages[task.passage].prompt, task.texts[0], own)
        scored.append(replace(task, log_probs=figures))
        progress(len(scored), len(tasks))
    return scored


def _log_probs(
    model: Model, writing: Writing, prompt: str, text: str, strategies: dict[str, Strategy]
) -> dict[str, float]:
    context, tokens = writing.tokenised(model, prompt, text)
    if not tokens:
        return dict.fromkeys(strategies, 0.0)
    logits = torch.cat([stretch.logits.clone() for stretch in stretches(model, [(context, tokens)])])
    targets = torch.tensor(tokens, device=model.device)

    def of_targets(rows: Tensor) -> Tensor:
        return rows.log_softmax(1).gather(1, targets[:, None])[:, 0].double()

    plain, figures = of_targets(logits), {}
    if not writing.replies:  # a continuation was not allowed to end
        logits[:, list(model.special.ends)] = -math.inf
    for name, strategy in strategies.items():
        own = of_targets(replayed(Sampler(strategy.steps), logits, context.tokens, tokens, model.window))
        if own.isinf().any() or any(step.name not in _DROP_NOTHING or step.is_greedy for step in strategy.steps):
            own = torch.logaddexp(own + math.log(1 - PLAIN_SHARE), plain + math.log(PLAIN_SHARE))
        figures[name] = float(own.sum())
    return figures
