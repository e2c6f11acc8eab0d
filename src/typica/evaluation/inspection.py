"""`inspect`: how a model sees each token of a text, and which tokens a strategy could never have written."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from typica.corpus.pairs import joined
from typica.decoding.arguments import fitting_context
from typica.decoding.transcript import Transcript
from typica.decoding.windows import Stretch, stretches
from typica.errors import InputError
from typica.evaluation.work import Progress
from typica.models.model import Model
from typica.reports.results import Inspection, Token
from typica.sampling.sampler import Sampler
from typica.strategy import Strategy


def inspect(
    model: Model, text: str, strategies: Sequence[Strategy], *, prompt: str, chat: bool, progress: Progress
) -> Inspection:
    codec = model.codec
    if not prompt and (chat or codec.has_encoder):
        raise InputError(f"{model.name} reads this text as a reply; give what it answers with --prompt.")
    if prompt.strip() and not chat and not codec.has_encoder:
        prompt, text = joined(prompt, text)
    context = fitting_context(model, prompt, "The prompt", chat=chat)
    ids = codec.continuation(prompt, text, context, chat=chat)
    if not ids:
        raise InputError(f"The text has no tokens for {model.name}; give some words.")
    samplers = {str(strategy): Sampler(strategy.steps) for strategy in strategies}
    # Row i holds the window of tokens before token i, padded on the left.
    seen = torch.tensor([-1] * model.window + context.tokens + ids, device=model.device)
    width = min(model.window, len(context.tokens) + len(ids))
    histories = seen[model.window - width + len(context.tokens) :].unfold(0, width, 1)
    transcript, tokens = Transcript(codec.decode, context.tokens, None, ()), list[Token]()
    for stretch in stretches(model, [(context, ids)]):
        history = histories[len(tokens) : len(tokens) + len(stretch.tokens)]
        kept = {name: _kept(sampler, stretch, history) for name, sampler in samplers.items()}
        for place, (token, surprisal, entropy) in enumerate(
            zip(stretch.tokens.tolist(), *stretch.figures(), strict=True)
        ):
            piece = (
                codec.tokenizer.convert_ids_to_tokens(token) if token in codec.special_ids else transcript.add(token)
            )
            tokens.append(Token(piece, token, surprisal, entropy, [name for name in kept if not kept[name][place]]))
        progress(len(tokens), len(ids))
    return Inspection(model.name, model.precision, prompt, list(samplers), tokens)


def _kept(sampler: Sampler, stretch: Stretch, history: Tensor) -> list[bool]:
    """Mirostat follows the author's tokens one by one, and learns nothing from one that it would have dropped."""
    size, kept = 1 if sampler.mirostats else len(history), []
    for logits, tokens, seen in zip(
        *(part.split(size) for part in (stretch.logits, stretch.tokens, history)), strict=True
    ):
        shaped = sampler.truncate(logits, seen if sampler.looking_back else None)
        sampler.observe(tokens)
        kept += (shaped.gather(1, tokens[:, None])[:, 0] > -math.inf).tolist()
    return kept
