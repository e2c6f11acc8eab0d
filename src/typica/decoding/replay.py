"""What a sampler would have made of each step of a given text."""

import torch
from torch import Tensor

from typica.sampling.sampler import Sampler


def replayed(sampler: Sampler, logits: Tensor, before: list[int], tokens: list[int], window: int) -> Tensor:
    """`logits` [tokens, vocab] as the sampler shapes them, where `tokens` follow the tokens `before`.

    Mirostat follows the tokens one by one, and learns nothing from one that it would have dropped.
    """
    width = min(window, len(before) + len(tokens))
    seen = torch.tensor(([-1] * width + before[-width:])[-width:] + tokens, device=logits.device)
    histories, shaped = seen.unfold(0, width, 1)[:-1], []  # row i is the window before token i, padded on the left
    size = 1 if sampler.mirostats else len(tokens)
    for own, drawn, history in zip(
        *(part.split(size) for part in (logits, seen[-len(tokens) :], histories)), strict=True
    ):
        shaped.append(sampler.truncate(own, history if sampler.looking_back else None))
        sampler.observe(drawn)
    return torch.cat(shaped)
