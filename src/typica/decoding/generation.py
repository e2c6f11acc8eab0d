"""`generate` and `stream`."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from typica.decoding.batching import batches
from typica.decoding.draft import Draft
from typica.decoding.loop import sample_batch
from typica.decoding.request import Request, make_request
from typica.decoding.results import Generation
from typica.defaults import DEFAULT_NEW_TOKENS, DEFAULT_STRATEGY
from typica.errors import InputError
from typica.models.codec import Prompt
from typica.models.model import Model, require_model


def generate(
    model: Model,
    prompts: Prompt | Iterable[Prompt],
    strategy: str = DEFAULT_STRATEGY,
    *,
    max_new_tokens: int = DEFAULT_NEW_TOKENS,
    min_new_tokens: int = 0,
    n: int = 1,
    seed: int | None = None,
    stop: str | Sequence[str] = (),
    chat: bool = False,
    heal: bool = False,
) -> list[Generation]:
    """Write `n` texts for each prompt, and return them prompt by prompt.

    A text ends at the model's end token, which is barred for `min_new_tokens`, before a `stop` string, or at
    `max_new_tokens`. Its random numbers depend on `seed`, the prompt and its sample number, never on batching.
    With `chat`, a prompt is a user's message or a list of messages. With `heal`, a prompt's last token is drawn
    again, so that it may end in a space or inside a word.
    """
    request = make_request(
        require_model(model, "generate"), prompts, strategy,
        max_new_tokens=max_new_tokens, min_new_tokens=min_new_tokens, n=n, seed=seed, stop=stop, chat=chat, heal=heal,
    )  # fmt: skip
    return list(in_order(request))


def stream(
    model: Model,
    prompt: Prompt,
    strategy: str = DEFAULT_STRATEGY,
    *,
    max_new_tokens: int = DEFAULT_NEW_TOKENS,
    min_new_tokens: int = 0,
    seed: int | None = None,
    stop: str | Sequence[str] = (),
    chat: bool = False,
    heal: bool = False,
) -> Iterator[str]:
    """Yield the text that `generate` would write for one prompt, in pieces as it is written."""
    request = make_request(
        require_model(model, "stream"), prompt, strategy,
        max_new_tokens=max_new_tokens, min_new_tokens=min_new_tokens, n=1, seed=seed, stop=stop, chat=chat, heal=heal,
    )  # fmt: skip
    if len(request.openings) != 1:
        raise InputError(f"stream takes one prompt, not {len(request.openings)}; use generate for several.")
    return (piece for piece, _ in pieces(request) if piece)


def warm_up(model: Model) -> None:
    """Compile or load the kernels now, so that the first text's time is its own."""
    generate(model, "A", max_new_tokens=1, seed=0)


def pieces(request: Request) -> Iterator[tuple[str, Draft]]:
    """For a request of one text: what each step adds to it, and the draft."""
    shown = 0
    for (draft,) in _steps(request):
        yield draft.transcript.text[shown:], draft
        shown = len(draft.transcript.text)


def in_order(request: Request, on_step: Callable[[list[Draft]], None] = lambda _: None) -> Iterator[Generation]:
    """Each generation, as soon as it and all before it are finished."""
    waiting: dict[int, Generation] = {}
    due = 0
    for drafts in _steps(request):
        on_step(drafts)
        for draft in drafts:
            if draft.finish_reason is not None:
                waiting[draft.opening.index * request.n + draft.sample] = draft.result()
        while due in waiting:
            yield waiting.pop(due)
            due += 1


def _steps(request: Request) -> Iterator[list[Draft]]:
    for batch in batches(request):
        yield from sample_batch(request, batch)
