"""`inspect`: how a model sees each token of a text, and which tokens a strategy could never have written."""

import math
from collections.abc import Sequence

from typica.corpus.pairs import joined
from typica.decoding.arguments import fitting_context
from typica.decoding.replay import replayed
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
    transcript, tokens = Transcript(codec.decode, context.tokens, None, ()), list[Token]()
    for stretch in stretches(model, [(context, ids)]):
        before = [*context.tokens, *ids[: len(tokens)]]
        kept = {name: _kept(sampler, stretch, before, model.window) for name, sampler in samplers.items()}
        for place, (token, surprisal, entropy) in enumerate(
            zip(stretch.tokens.tolist(), *stretch.figures(), strict=True)
        ):
            piece = (
                codec.tokenizer.convert_ids_to_tokens(token) if token in codec.special_ids else transcript.add(token)
            )
            tokens.append(Token(piece, token, surprisal, entropy, [name for name in kept if not kept[name][place]]))
        progress(len(tokens), len(ids))
    return Inspection(model.name, model.precision, prompt, list(samplers), tokens)


def _kept(sampler: Sampler, stretch: Stretch, before: list[int], window: int) -> list[bool]:
    shaped = replayed(sampler, stretch.logits, before, stretch.tokens.tolist(), window)
    return (shaped.gather(1, stretch.tokens[:, None])[:, 0] > -math.inf).tolist()
