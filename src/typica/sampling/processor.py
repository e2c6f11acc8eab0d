"""A strategy inside transformers' own `generate`."""

import torch
import transformers
from torch import Tensor

from typica.errors import InputError
from typica.sampling.arguments import PADDING, as_history, as_logits
from typica.sampling.sampler import Sampler
from typica.strategy import parse


class LogitsProcessor(transformers.LogitsProcessor):
    """For `model.generate(do_sample=True, top_k=0, logits_processor=[LogitsProcessor(strategy)])`.

    Give it a causal model's `attention_mask` when prompts are padded, so that penalties skip the padding.
    Mirostat's state starts afresh whenever the input is not the last one plus a token.
    """

    def __init__(self, strategy: str, attention_mask: Tensor | None = None) -> None:
        self._strategy = parse(strategy)
        self._attention_mask = None if attention_mask is None else torch.as_tensor(attention_mask)
        self._sampler = Sampler(self._strategy.steps)
        self._last_ids: Tensor | None = None

    def __repr__(self) -> str:
        return f"LogitsProcessor({str(self._strategy)!r})"

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        logits = as_logits(scores)
        if self._sampler.mirostats:
            if self._last_ids is not None and torch.equal(input_ids[:, :-1], self._last_ids):
                self._sampler.observe(input_ids[:, -1])
            else:
                self._sampler = Sampler(self._strategy.steps)
            self._last_ids = input_ids.clone()
        history = as_history(self._without_padding(input_ids), logits) if self._sampler.looking_back else None
        return self._sampler.truncate(logits, history)

    def _without_padding(self, ids: Tensor) -> Tensor:
        mask = self._attention_mask
        if mask is None:
            return ids
        if mask.ndim != 2 or len(ids) % len(mask) or mask.shape[1] > ids.shape[1]:
            raise InputError(
                f"The attention mask {list(mask.shape)} doesn't fit the sequences {list(ids.shape)}; "
                "make a LogitsProcessor for each batch of prompts, and give none to an encoder-decoder model."
            )
        padding = (mask == 0).to(ids.device).repeat_interleave(len(ids) // len(mask), 0)
        return ids.masked_fill(torch.nn.functional.pad(padding, (0, ids.shape[1] - mask.shape[1])), PADDING)
