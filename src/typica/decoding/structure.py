"""What a step may choose from before any strategy: forced tokens, the minimum length and healing."""

import math
from collections.abc import Sequence

from torch import Tensor

from typica.decoding.request import Opening, Request


def forced_token(request: Request, step: int) -> int | None:
    special = request.model.special
    if step == request.max_new_tokens - 1 and special.forced_last is not None:
        return special.forced_last
    return None if step else special.forced_first


def visible_history(history: Tensor | None, openings: Sequence[Opening], step: int) -> Tensor | None:
    """What penalties see. A healed token is the user's own, so nothing counts against it."""
    if history is None or step:
        return history
    healed = history.new_tensor([opening.healed is not None for opening in openings]).bool()
    return history.masked_fill(healed[:, None], -1)


def restrict(logits: Tensor, request: Request, openings: Sequence[Opening], step: int) -> None:
    """Bar tokens in `logits` [rows, vocab], in place. The tokens that stay keep their logits."""
    if (forced := forced_token(request, step)) is not None:
        _allow_only(logits, [forced])
    else:
        if step < request.min_new_tokens:
            for end in request.ends:
                logits[:, end].fill_(-math.inf)
        for row, opening in enumerate(openings if step == 0 else ()):
            if opening.healed is not None:
                _allow_only(logits[row], request.model.codec.extensions(opening.healed))


def _allow_only(logits: Tensor, tokens: list[int]) -> None:
    allowed = logits[..., tokens]
    logits.fill_(-math.inf)
    logits[..., tokens] = allowed
