"""A transformers model's step as a CUDA graph, which launches all its kernels at once."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer, StaticCache

from typica.models.network import Rows
from typica.models.wrapped import WrappedRows

_FEWEST_STEPS = 16  # a capture costs a few steps
_MASK_UNIT = 16  # attention kernels copy a mask of any other width

Outputs = tuple[Tensor, ...]  # logits, and the last states if they are kept


def graphed(rows: Rows, steps: int) -> Rows:
    """The same rows for `steps` more steps, in a graph if the model allows."""
    if not isinstance(rows, WrappedRows) or steps < _FEWEST_STEPS or not _has_static_step(rows):
        return rows
    try:
        return GraphedRows(rows, steps)
    except _UncapturableError:
        return rows


def _has_static_step(rows: WrappedRows) -> bool:
    network, module = rows.network, rows.network.module
    return (
        network.can_pad
        and not network.has_encoder
        and module._can_compile_fullgraph
        and module.config._attn_implementation == "sdpa"
        and {weight.device for weight in module.parameters()} == {network.device}
        and type(rows.cache) is DynamicCache
        and all(type(layer) is DynamicLayer and layer.is_initialized for layer in rows.cache.layers)
    )


class _UncapturableError(Exception):
    pass


class GraphedRows:
    """Every tensor that the step reads has its full size from the start, and is changed in place."""

    @torch.inference_mode()
    def __init__(self, rows: WrappedRows, steps: int) -> None:
        self.network, self.keeps_states = rows.network, rows.keeps_states
        self.logits, self.states, self.length = rows.logits, rows.states, rows.mask.shape[1]
        room = steps + -(self.length + steps) % _MASK_UNIT
        self.mask = torch.nn.functional.pad(rows.mask, (0, room)).bool()[:, None, None]
        self.tokens, self.positions = rows.ids[:, -1:].clone(), rows.mask.sum(1, keepdim=True)
        self.cache: Any = StaticCache(self.network.module.config, self.length + room)
        grown: Any = rows.cache
        for number, layer in enumerate(grown.layers):
            self.cache.update(layer.keys, layer.values, number)
        self.replay = capture(self._forward, self._rewind, self.network.device)

    def step(self, tokens: Tensor) -> None:
        with torch.inference_mode():
            self.tokens.copy_(tokens[:, None])
            self.mask[..., self.length].fill_(True)
            logits, *states = self.replay()
            self.positions += 1
        self.length += 1
        self.logits = logits.to(torch.float32, copy=True)
        self.states = list(states[0].to(torch.float32, copy=True)) if states else []

    def select(self, rows: Tensor) -> None:
        self.logits = self.logits[rows]
        self.states = [self.states[row] for row in rows.tolist()] if self.keeps_states else []
        with torch.inference_mode():
            self.mask, self.tokens, self.positions = self.mask[rows], self.tokens[rows], self.positions[rows]
            self.cache.reorder_cache(rows)
            self.replay = self._forward  # which frees the old graph, and serves if there is no new one
            with suppress(_UncapturableError):
                self.replay = capture(self._forward, self._rewind, self.network.device)

    def _rewind(self) -> None:
        for layer in self.cache.layers:
            layer.cumulative_length.fill_(self.length)

    def _forward(self) -> Outputs:
        network = self.network
        inputs = {"input_ids": self.tokens, "attention_mask": self.mask, "position_ids": self.positions}
        inputs |= {str(network.cache_name): self.cache}
        outputs = network.module(**inputs, use_cache=True, return_dict=True, output_hidden_states=self.keeps_states)
        return (outputs.logits[:, -1], *([outputs.hidden_states[-1]] if self.keeps_states else []))


def capture(step: Callable[[], Outputs], rewind: Callable[[], None], device: torch.device) -> Callable[[], Outputs]:
    """`step` is tried first, and `rewind` undoes that. One that waits for the device would spoil the capture."""
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
    try:
        _try_without_waiting(step, side)
        # cuBLAS then takes a workspace from this graph's own memory. A shared one is freed with any other graph.
        torch._C._cuda_clearCublasWorkspaces()
        with torch.cuda.stream(side), torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            outputs = step()
    except (RuntimeError, TypeError, ValueError) as error:
        raise _UncapturableError from error
    finally:
        torch._C._cuda_clearCublasWorkspaces()
        rewind()

    def replay() -> Outputs:
        graph.replay()
        return outputs

    return replay


def _try_without_waiting(step: Callable[[], Outputs], side: Any) -> None:
    usual, mode = torch.cuda.current_stream(side.device), torch.cuda.get_sync_debug_mode()
    side.wait_stream(usual)
    try:
        with torch.cuda.stream(side), warnings.catch_warnings(action="ignore"):
            torch.cuda.set_sync_debug_mode("error")
            step()
    finally:
        torch.cuda.set_sync_debug_mode(mode)
        usual.wait_stream(side)
