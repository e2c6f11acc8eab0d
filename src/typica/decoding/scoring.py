"""`score`: how surprising a model finds each token of a text."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch

from typica.decoding.arguments import as_prompts, as_texts, fitting_context, prompt_label
from typica.decoding.batching import memory_budget, refuse_too_large
from typica.decoding.results import Scored
from typica.errors import InputError
from typica.models.codec import Prompt
from typica.models.model import Model, require_model
from typica.models.network import Context
from typica.sampling import dispatch

MOST_CHARACTERS = 50_000_000  # of one text
_TOKENS_A_GROUP = 2048  # short texts are read together


class _Window(NamedTuple):
    context: Context
    targets: list[int]  # what follows each of the context's last tokens
    result: Scored


def score(
    model: Model, texts: str | Iterable[str], *, prompts: Prompt | Iterable[Prompt] | None = None, chat: bool = False
) -> list[Scored]:
    """Score each text after its prompt or, with none, after the start token. One prompt may serve all texts.

    A text longer than the window is read in windows that overlap by half, so each token is scored once, with at
    least half a window before it. With `chat`, a text is the reply to its prompt.
    """
    model, listed = require_model(model, "score"), as_texts("texts", texts)
    if prompts is None and (chat or model.codec.has_encoder):
        needs = "chat=True scores" if chat else f"{model.name} is an encoder-decoder model, and scores"
        raise InputError(f"{needs} a text as the reply to a prompt; pass prompts=.")
    openers = as_prompts("" if prompts is None else prompts)
    if len(openers) not in (1, len(listed)):
        raise InputError(f"There are {len(listed)} texts and {len(openers)} prompts; give one prompt, or one for each.")
    if (longest := max(map(len, listed), default=0)) > MOST_CHARACTERS:
        raise InputError(f"A text has at most {MOST_CHARACTERS:,} characters, not {longest:,}; split it.")

    codec, passages = model.codec, []
    for index, text in enumerate(listed):
        prompt = openers[index % len(openers)]
        if codec.has_encoder:
            context = fitting_context(model, prompt, prompt_label(index, len(openers)), chat=chat)
        else:
            context = codec.context(prompt, chat=chat)
        passages.append((context, Scored(codec.continuation(prompt, text, context, chat=chat), [], [])))
    for group in _grouped(model, (window for passage in passages for window in _windows(*passage, model.window))):
        _read(model, group)
    return [result for _, result in passages]


def _windows(context: Context, result: Scored, size: int) -> Iterator[_Window]:
    tokens = context.tokens + result.token_ids
    scored = len(context.tokens)  # the first token that has no score yet
    while scored < len(tokens):
        end = min(len(tokens), max(size + 1, scored + max(size // 2, 1)))
        yield _Window(Context(tokens[max(end - 1 - size, 0) : end - 1], context.source), tokens[scored:end], result)
        scored = end


def _grouped(model: Model, windows: Iterable[_Window]) -> Iterator[list[_Window]]:
    group: list[_Window] = []
    budget, tokens, spent = memory_budget(model), 0, 0
    for window in windows:
        length, cost = len(window.context.tokens), model.network.bytes_for(window.context, rows=1, steps=0)
        if cost > budget:
            refuse_too_large(model, cost)
        if group and (tokens + length > _TOKENS_A_GROUP or spent + cost > budget):
            yield group
            group, tokens, spent = [], 0, 0
        group.append(window)
        tokens, spent = tokens + length, spent + cost
    if group:
        yield group


def _read(model: Model, group: list[_Window]) -> None:
    targets = torch.tensor([token for window in group for token in window.targets], device=model.device)
    counts = [len(window.targets) for window in group]
    surprisals: list[float] = []
    entropies: list[float] = []
    for logits in model.network.read([window.context for window in group], counts):
        log_totals, entropy = dispatch.summarize(logits)
        chosen = targets[len(surprisals) : len(surprisals) + len(logits), None]
        surprisals += (log_totals - logits.gather(1, chosen)[:, 0]).tolist()
        entropies += entropy.tolist()
    start = 0
    for window, count in zip(group, counts, strict=True):
        window.result.surprisals.extend(surprisals[start : start + count])
        window.result.entropies.extend(entropies[start : start + count])
        start += count
