"""The model's work for the playground."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from typica.decoding.generation import pieces
from typica.decoding.replay import replayed
from typica.decoding.request import Request, make_request
from typica.decoding.results import Generation
from typica.decoding.structure import restrict
from typica.decoding.transcript import Transcript
from typica.decoding.windows import stretches
from typica.errors import InputError
from typica.models.model import Model
from typica.sampling.sampler import Sampler
from typica.strategy import Strategy
from typica.studio.jobs import Event

LISTED = 30  # of the likeliest tokens
_MOST_BANDS = 64
_WIDEST_SEARCH = 64


def side_by_side(
    model: Model, prompt: str, strategies: list[Strategy], tokens: int, seed: int
) -> Iterator[Event | None]:
    """What `typica generate` writes with each strategy, a step of each in turn."""
    requests = [
        make_request(model, prompt, str(own), max_new_tokens=tokens, seed=seed, heal=True) for own in strategies
    ]
    if wide := next((own.strategy for own in requests if own.rows > _WIDEST_SEARCH), None):
        raise InputError(f"The studio searches at most {_WIDEST_SEARCH} wide, unlike {wide}; use typica generate.")
    for steps in zip_longest(*map(pieces, requests), fillvalue=("", None)):
        for column, (piece, result) in enumerate(steps):
            if result:
                yield {"column": column, "tokens": _tokens(requests[column], result), "perplexity": result.perplexity}
            else:
                yield {"column": column, "text": piece} if piece else None


def _tokens(request: Request, result: Generation) -> list[dict[str, Any]]:
    (opening,), codec = request.openings, request.model.codec
    transcript = Transcript(codec.decode, opening.context.tokens, opening.healed, ())
    return [
        {"id": token, "text": transcript.add(token), "surprisal": surprisal, "ends": token in request.ends}
        for token, surprisal in zip(result.token_ids, result.surprisals, strict=True)
    ]


def distribution(
    model: Model, prompt: str, strategies: list[Strategy], token_ids: list[int], place: int
) -> Iterator[Event]:
    """What the token at `place` was drawn from, and what each strategy makes of that."""
    if place >= len(token_ids) or not all(0 <= token < model.codec.vocab for token in token_ids):
        raise InputError(f"{model.name} didn't write these tokens; generate again.")
    before, logits = _read(model, prompt, tuple(token_ids))
    probs, order = logits[place].double().softmax(0).sort(descending=True, stable=True)
    chosen = int((order == token_ids[place]).nonzero())
    ranks = sorted({*range(min(LISTED, int(probs.count_nonzero()))), chosen})
    names = [_name(model, [*before, *token_ids[:place]], int(order[rank])) for rank in ranks]

    def verdict(strategy: Strategy) -> dict[str, Any] | None:
        if strategy.search:
            return None
        sampler = Sampler(strategy.steps)
        first = 0 if sampler.mirostats else place
        own = slice(first, place + 1)
        shaped = replayed(sampler, logits[own], before + token_ids[:first], token_ids[own], model.window)
        return _kept(shaped[-1][order], probs, ranks)

    yield {
        "entropy": float(torch.special.entr(probs).sum()),
        "tokens": [
            {"rank": rank + 1, "text": name, "p": float(probs[rank])} for rank, name in zip(ranks, names, strict=True)
        ],
        "chosen": ranks.index(chosen),
        "strategies": [*map(verdict, strategies)],
    }


@lru_cache(2)  # a slider asks again at every move
def _read(model: Model, prompt: str, token_ids: tuple[int, ...]) -> tuple[list[int], Tensor]:
    """The context, and the logits that the sampler saw for each token."""
    request = make_request(model, prompt, "pure", max_new_tokens=len(token_ids), seed=0, heal=True)
    context = request.openings[0].context
    logits = torch.cat([stretch.logits.clone() for stretch in stretches(model, [(context, list(token_ids))])])
    if request.openings[0].healed is not None:
        restrict(logits[:1], request, request.openings, 0)
    return context.tokens, logits


def _name(model: Model, before: list[int], token: int) -> str:
    codec = model.codec
    text = "" if token in codec.special_ids else codec.decode_after(before, [token])
    return text or str(codec.tokenizer.convert_ids_to_tokens(token))


def _kept(shaped: Tensor, probs: Tensor, ranks: list[int]) -> dict[str, Any]:
    """Both tensors run from the likeliest token down. A band is a kept stretch of the cumulative probability."""
    is_kept, zero = shaped > -math.inf, probs.new_zeros(1)
    edges = torch.cat([zero, is_kept, zero]).diff().nonzero()[:, 0].view(-1, 2)
    chances = shaped.double().softmax(0)
    return {
        "count": int(is_kept.sum()),
        "mass": float(probs[is_kept].sum()),
        "ranks": [int(edges[0, 0]) + 1, int(edges[-1, 1])],
        "bands": torch.cat([zero, probs.cumsum(0)])[edges[:_MOST_BANDS]].tolist(),
        "chances": [float(chances[rank]) if is_kept[rank] else None for rank in ranks],
    }
