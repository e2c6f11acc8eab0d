"""`score`: how surprising a model finds each token of a text."""

from collections.abc import Iterable, Sequence

from torch import Tensor

from typica.decoding.arguments import as_prompts, as_texts, fitting_context, prompt_label
from typica.decoding.results import Scored
from typica.decoding.windows import stretches
from typica.errors import InputError
from typica.models.codec import Prompt
from typica.models.model import Model, require_model
from typica.models.network import Context

MOST_CHARACTERS = 50_000_000  # of one text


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
        passages.append((context, codec.continuation(prompt, text, context, chat=chat)))
    return [scored for scored, _ in read_passages(model, passages)]


def read_passages(
    model: Model, passages: Sequence[tuple[Context, list[int]]], *, states: bool = False
) -> list[tuple[Scored, Tensor | None]]:
    """Score the tokens after each context. With `states`, also give the last hidden state of the last token."""
    results = [Scored(tokens, [], []) for _, tokens in passages]
    last_states: list[Tensor | None] = [None] * len(passages)
    # The last token is only read if something follows it.
    padded = [(context, [*tokens, 0] if states else tokens) for context, tokens in passages]
    for stretch in stretches(model, padded, states=states):
        result = results[stretch.passage]
        surprisals, entropies = stretch.figures()
        room = len(result.token_ids) - len(result.surprisals)
        result.surprisals.extend(surprisals[:room])
        result.entropies.extend(entropies[:room])
        last_states[stretch.passage] = None if stretch.states is None else stretch.states[-1].clone()
    return list(zip(results, last_states, strict=True))
