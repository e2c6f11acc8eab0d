"""The sampling loop."""

from collections.abc import Iterator

import numpy as np
import torch

from typica.decoding.batching import Share
from typica.decoding.draft import Draft, Tick
from typica.decoding.request import Request
from typica.decoding.structure import forced_token, restrict, visible_history
from typica.sampling import dispatch
from typica.sampling.arguments import pad_left
from typica.sampling.noise import fork
from typica.sampling.sampler import Sampler


def sample_batch(request: Request, batch: list[Share]) -> Iterator[Tick]:
    """Write one batch. A finished draft leaves it."""
    drafts = [Draft(request, opening, sample) for opening, samples in batch for sample in samples]

    device, sampler = request.model.device, Sampler(request.strategy.steps)
    keys = np.array([draft.key for draft in drafts], np.uint64)
    history = pad_left([draft.opening.context.tokens for draft in drafts]).to(device) if sampler.looking_back else None
    contexts = [opening.context for opening, _ in batch]
    rows = request.model.network.start(
        contexts, rows=len(drafts), steps=request.max_new_tokens - 1, states=request.traces
    )
    if len(drafts) > len(batch):  # a prompt's samples share its prefill
        rows.select(torch.tensor([row for row, share in enumerate(batch) for _ in share.samples], device=device))

    for step in range(request.max_new_tokens):
        logits = rows.logits
        log_totals, entropies = dispatch.summarize(logits)
        if request.traces:
            for draft, entropy, states in zip(drafts, entropies.tolist(), rows.states, strict=True):
                draft.entropies.append(entropy)
                draft.state = states[-1]
        openings = [draft.opening for draft in drafts]
        restrict(logits, request, openings, step)
        chooser = sampler if forced_token(request, step) is None else Sampler(())
        tokens = chooser.sample(logits, visible_history(history, openings, step), fork(keys, step))
        surprisals = log_totals - logits.gather(1, tokens[:, None])[:, 0]
        for draft, token, surprisal in zip(drafts, tokens.tolist(), surprisals.tolist(), strict=True):
            draft.add(token, surprisal)
        finished = {d.opening.index * request.n + d.sample: d.result() for d in drafts if d.finish_reason is not None}
        spared = len(finished) * (request.max_new_tokens - 1 - step)
        yield Tick(dict(finished), len(drafts) + spared, drafts[0].transcript.text)

        going = [row for row, draft in enumerate(drafts) if draft.finish_reason is None]
        if not going:
            return
        if len(going) < len(drafts):
            kept = torch.tensor(going, device=device)
            drafts, keys, tokens = [drafts[row] for row in going], keys[going], tokens[kept]
            history = None if history is None else history[kept]
            rows.select(kept)
            sampler.select(kept)
        history = None if history is None else torch.cat([history, tokens[:, None]], 1)
        rows.step(tokens)
