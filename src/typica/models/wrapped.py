"""Any causal or encoder-decoder transformers model as a `Network`."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicCache, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from typica.models.network import CHUNK, Context, Reading, Rows

_CACHE_NAMES = ("cache", "past_key_values", "cache_params")  # by release and architecture


class WrappedNetwork:
    def __init__(self, module: PreTrainedModel) -> None:
        self.module, self.device = module, module.device
        self.parameters = set(inspect.signature(module.forward).parameters)
        self.cache_name = next((name for name in _CACHE_NAMES if name in self.parameters), None)
        self.has_encoder = bool(module.config.is_encoder_decoder)
        # Which of the two says so depends on the release of transformers.
        self.is_recurrent = getattr(module, "_is_stateful", False) or any(DynamicCache(config=module.config).is_linear)
        # Padding would move the positions of a model that can't be told them, and enter a recurrent state.
        self.can_pad = self.has_encoder or ("position_ids" in self.parameters and not self.is_recurrent)

    def start(self, contexts: Sequence[Context], *, rows: int, steps: int, states: bool = False) -> Rows:
        runs = groupby(contexts, lambda context: 0 if self.can_pad and not self.has_encoder else len(context.tokens))
        parts = [WrappedRows(self, list(run), states) for _, run in runs]
        for part in parts:
            part.feed(part.ids.shape[1], keep=1)
        return parts[0] if len(parts) == 1 else SplitRows(parts)

    def read(self, contexts: Sequence[Context], counts: Sequence[int], *, states: bool = False) -> Iterator[Reading]:
        for context, count in zip(contexts, counts, strict=True):
            row, length = WrappedRows(self, [context], states), len(context.tokens)
            for start in range(length - count, length, CHUNK):
                if self.is_recurrent:  # a recurrent cache takes one token at a time
                    row.cache = None
                end = min(start + CHUNK, length)
                logits = row.feed(end, keep=end - start)[0]
                yield Reading(logits, row.states[0][start - end :] if states else None)

    def bytes_for(self, context: Context, *, rows: int, steps: int) -> int:
        config = self.module.config.get_text_config(decoder=True)
        width, layers = getattr(config, "hidden_size", 1024), getattr(config, "num_hidden_layers", 24)
        heads = getattr(config, "num_attention_heads", None) or 1
        key_share = (getattr(config, "num_key_value_heads", None) or heads) / heads
        read = len(context.tokens) + len(context.source)
        logits = config.vocab_size * (1 if "logits_to_keep" in self.parameters else len(context.tokens))
        prefill = read * (16 * width + (heads if self.has_encoder else 1) * 2 * read) + logits
        return int(
            4 * (prefill + rows * ((read + steps) * 2 * (layers + 1) * width * key_share + 4 * config.vocab_size))
        )


class WrappedRows:
    """Decoder inputs are padded on the left, sources on the right."""

    def __init__(self, network: WrappedNetwork, contexts: Sequence[Context], keeps_states: bool) -> None:
        self.network, self.keeps_states = network, keeps_states
        self.states: list[Tensor] = []
        self.origins = list(range(len(contexts)))  # the context that each row grew from
        self.ids, self.mask = _pad([context.tokens for context in contexts], "left", network.device)
        self.cache: Cache | None = None
        self.cached = 0
        self.logits = torch.empty(0)
        if network.has_encoder:
            source, self.source_mask = _pad([context.source for context in contexts], "right", network.device)
            with torch.inference_mode():
                outputs = network.module.get_encoder()(input_ids=source, attention_mask=self.source_mask)
            self.encoded: Tensor = outputs[0]

    def step(self, tokens: Tensor) -> None:
        self.ids = torch.cat([self.ids, tokens[:, None]], 1)
        self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
        self.feed(self.ids.shape[1], keep=1)

    def select(self, rows: Tensor) -> None:
        self.ids, self.mask, self.logits = self.ids[rows], self.mask[rows], self.logits[rows]
        chosen, before, cache = rows.tolist(), self.origins, self.cache
        self.origins = [before[row] for row in chosen]
        self.states = [self.states[row] for row in chosen] if self.keeps_states else []
        if self.origins == before:  # beams moved within their prompts, so every source is where it was
            cache = getattr(cache, "self_attention_cache", cache)
        elif self.network.has_encoder:
            self.encoded, self.source_mask = self.encoded[rows], self.source_mask[rows]
        if cache is not None:
            with torch.inference_mode():  # not the logits, which callers overwrite
                cache.reorder_cache(rows)  # type: ignore[arg-type]

    def feed(self, end: int, *, keep: int) -> Tensor:
        """Read the tokens up to `end`, and return the logits after the last `keep`: [rows, keep, vocab]."""
        network = self.network
        new = slice(0 if self.cache is None else self.cached, end)  # with no cache, everything is read again
        inputs: dict[str, Any] = {"use_cache": network.cache_name is not None, "logits_to_keep": keep}
        if network.has_encoder:
            inputs["decoder_input_ids"], inputs["attention_mask"] = self.ids[:, new], self.source_mask
            inputs["encoder_outputs"] = BaseModelOutput(self.encoded)
        else:
            inputs["input_ids"] = self.ids[:, new]
            if network.can_pad:
                inputs["attention_mask"] = self.mask[:, :end]
                inputs["position_ids"] = (self.mask.cumsum(1) - 1).clamp(min=0)[:, new]
        if network.cache_name:
            inputs[network.cache_name] = self.cache
        with torch.inference_mode():
            taken = {name: value for name, value in inputs.items() if name in network.parameters}
            outputs = network.module(**taken, return_dict=True, output_hidden_states=self.keeps_states)
        if self.keeps_states:
            states = outputs["decoder_hidden_states" if network.has_encoder else "hidden_states"][-1].float()
            # A step needn't ask the device how many of its tokens are padding.
            fresh = [1] * len(states) if end - self.cached == 1 else self.mask[:, self.cached : end].sum(1).tolist()
            self.states = [row[-count:] for row, count in zip(states, fresh, strict=True)]
        self.cache, self.cached = (next((value for value in outputs.values() if isinstance(value, Cache)), None), end)
        logits: Tensor = outputs.logits[:, -keep:].to(network.device, torch.float32, copy=True)
        self.logits = logits[:, -1]
        return logits


class SplitRows:
    """Rows of several lengths, for a model that can't pad: each length runs on its own."""

    def __init__(self, parts: list[WrappedRows]) -> None:
        self.parts = parts
        sizes = torch.tensor([len(part.ids) for part in parts])
        self.part_of = torch.repeat_interleave(sizes).to(parts[0].network.device)  # of each row
        self._join()

    @property
    def states(self) -> list[Tensor]:
        queues = [iter(part.states) for part in self.parts]
        return [next(queues[number]) for number in self.part_of.tolist()]

    def step(self, tokens: Tensor) -> None:
        for part, rows in self._live():
            part.step(tokens[rows])
        self._join()

    def select(self, rows: Tensor) -> None:
        chosen = self.part_of[rows]
        for number in chosen.unique().tolist():
            place = (self.part_of == number).cumsum(0) - 1
            self.parts[number].select(place[rows[chosen == number]])
        self.part_of = chosen
        self._join()

    def _live(self) -> list[tuple[WrappedRows, Tensor]]:
        return [(self.parts[number], self.part_of == number) for number in self.part_of.unique().tolist()]

    def _join(self) -> None:
        self.logits = self.parts[0].logits.new_empty(len(self.part_of), self.parts[0].logits.shape[1])
        for part, rows in self._live():
            self.logits[rows] = part.logits


def _pad(rows: list[list[int]], side: str, device: torch.device) -> tuple[Tensor, Tensor]:
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, -1, side).to(device)
    return ids.clamp(min=0), (ids >= 0).long()
