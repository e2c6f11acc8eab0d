"""Score several short texts after one context, which is read only once."""

from collections.abc import Sequence

import torch

from typica.decoding.results import Scored
from typica.models.model import Model
from typica.models.network import Context
from typica.sampling import dispatch


def read_branches(model: Model, contexts: Sequence[Context], branches: Sequence[tuple[int, list[int]]]) -> list[Scored]:
    """Each branch names its context, and has at least one token. All must fit the window, and memory, at once."""
    results, steps = [Scored(tokens, [], []) for _, tokens in branches], max(len(tokens) for _, tokens in branches)
    rows = model.network.start(contexts, rows=len(branches), steps=steps - 1)
    rows.select(torch.tensor([context for context, _ in branches], device=model.device))
    live = results
    for step in range(steps):
        tokens = torch.tensor([scored.token_ids[step] for scored in live], device=model.device)
        log_totals, entropies = dispatch.summarize(rows.logits)
        surprisals = log_totals - rows.logits.gather(1, tokens[:, None])[:, 0]
        for scored, surprisal, entropy in zip(live, surprisals.tolist(), entropies.tolist(), strict=True):
            scored.surprisals.append(surprisal)
            scored.entropies.append(entropy)
        if going := [row for row, scored in enumerate(live) if len(scored.token_ids) > step + 1]:
            live, kept = [live[row] for row in going], torch.tensor(going, device=model.device)
            rows.select(kept)
            rows.step(tokens[kept])
    return results
