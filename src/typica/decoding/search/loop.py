"""The loop that every search runs in."""

from collections.abc import Iterator
from os.path import commonprefix

import torch

from typica.decoding.batching import Share
from typica.decoding.draft import Draft, Tick
from typica.decoding.request import Opening, Request
from typica.decoding.results import Generation
from typica.decoding.search.beam import BeamSearch
from typica.decoding.search.constrained import ConstrainedSearch
from typica.decoding.search.contrastive import ContrastiveSearch
from typica.decoding.search.diverse import DiverseSearch
from typica.decoding.search.state import Hypothesis, Outlook, Search
from typica.decoding.search.stochastic import StochasticSearch
from typica.errors import InputError
from typica.sampling.arguments import pad_left
from typica.sampling.sampler import Sampler

METHODS: dict[str, type[Search]] = {
    "beam": BeamSearch,
    "contrastive": ContrastiveSearch,
    "diverse-beam": DiverseSearch,
    "stochastic-beam": StochasticSearch,
}


def search_batch(request: Request, batch: list[Share]) -> Iterator[Tick]:
    """Search for each prompt of a batch, with a row of the model for every live hypothesis."""
    last, device = request.strategy.steps[-1], request.model.device
    method = ConstrainedSearch if request.phrases else METHODS[last.name]
    live = [Hypothesis(Draft(request, opening, 0), 0.0, row) for row, (opening, _) in enumerate(batch)]
    searches = [(root.draft.opening, method(root, last)) for root in live]
    contexts = [opening.context for opening, _ in batch]
    looks_back = Sampler(request.strategy.steps[:-1]).looking_back
    history = pad_left([context.tokens for context in contexts]) if looks_back else None
    steps = request.max_new_tokens - (not method.needs_states)
    rows = request.model.network.start(
        contexts, rows=len(batch) * request.rows, steps=steps, states=method.needs_states
    )

    for step in range(steps + 1):
        outlook = Outlook(request, rows, live, step, history, draws=method.draws)
        for _, search in searches:
            search.advance(outlook)
        over = [(opening, search) for opening, search in searches if not search.live]
        finished = {place: result for pair in over for place, result in _results(request, *pair)}
        left = request.max_new_tokens - step
        work = (len(searches) - len(over)) * min(left, 1) + len(over) * left
        yield Tick(finished, work * request.n, _certain_text(searches[0][1]))

        searches = [(opening, search) for opening, search in searches if search.live]
        live = [hypothesis for _, search in searches for hypothesis in search.live]
        if not live:
            return
        parents = torch.tensor([hypothesis.row for hypothesis in live])
        tokens = torch.tensor([hypothesis.draft.token_ids[-1] for hypothesis in live])
        for row, hypothesis in enumerate(live):
            hypothesis.row = row
        history = None if history is None else torch.cat([history[parents], tokens[:, None]], 1)
        rows.select(parents.to(device))
        rows.step(tokens.to(device))


def _certain_text(search: Search) -> str:
    drafts = [*(hypothesis.draft for hypothesis in search.live), *search.results()[:1]]
    return commonprefix([draft.transcript.text for draft in drafts])  # noqa: RUF071 (these are texts, not paths)


def _results(request: Request, opening: Opening, search: Search) -> Iterator[tuple[int, Generation | None]]:
    drafts = search.results()
    if not drafts:
        raise nothing_found(request, opening)
    for rank in range(request.n):
        yield opening.index * request.n + rank, drafts[rank].result() if rank < len(drafts) else None


def nothing_found(request: Request, opening: Opening) -> InputError:
    which = f" for prompt {opening.index + 1}" if len(request.openings) > 1 else ""
    if request.phrases is None:
        return InputError(
            f"The model has no text of at least {request.min_new_tokens} tokens{which}; lower the minimum."
        )
    special = request.model.special
    others = sum(token is not None for token in (opening.healed, special.forced_first, special.forced_last))
    beside = f", beside {others} for the prompt's end or the model's own" if others else ""
    return InputError(
        f"No text of at most {request.max_new_tokens} tokens{which} includes every phrase, "
        f"which together take {sum(request.phrases.sizes)}{beside}; allow more tokens, or include less."
    )
