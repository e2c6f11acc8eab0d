"""The layers of every translator. Their names and arithmetic are BART's, so a teacher is a BART checkpoint."""

import math
from functools import cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from typica.models.lean.attention import HEAD_UNIT
from typica.translation.layout import Encoded, Ints, Layout

WINDOW = 256  # tokens of a sentence
_FIRST_POSITION = 2  # as BART counts
_MASKS = 2**22

Sight = Literal["all", "earlier", "others"]  # the tokens of its sentence that a token attends to


class Shape(NamedTuple):
    vocab: int
    width: int
    layers: int
    dropout: float = 0.0

    @property
    def inner(self) -> int:
        return 2 * self.width


@cache
def sinusoids(width: int) -> Tensor:
    """[WINDOW, width]. Every head gets fast and slow waves."""
    with torch.inference_mode(False):
        rates = (1000 ** -torch.linspace(0, 1, width // 2)).view(-1, width // HEAD_UNIT).T.flatten()
        angles = torch.arange(WINDOW)[:, None] * rates
        return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


@cache
def _masks(rate: float) -> Tensor:
    return (torch.rand(_MASKS, generator=torch.Generator().manual_seed(0)) >= rate) / (1 - rate)


class Dropout(nn.Dropout):
    """On a CPU, drawing a mask takes as long as a layer. A random stretch of one long mask does as well."""

    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and self.p and states.is_cpu and states.numel() < _MASKS // 2):
            return super().forward(states)
        start = int(torch.randint(_MASKS - states.numel(), ()))
        return states * _masks(self.p)[start : start + states.numel()].view_as(states)


def linear(inputs: int, outputs: int, gain: float = 1) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / math.sqrt(inputs))
    nn.init.zeros_(layer.bias)
    return layer


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (linear(width, width, 0.6) for _ in range(4))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor, layout: Layout) -> Tensor:
        """From padded projections [sentences, tokens, width] to a packed result."""
        parts = [split_heads(part).expand(len(values), -1, -1, -1) for part in (queries, keys, values)]
        is_cpu = values.is_cpu  # where attention learns ten times slower in bfloat16
        with torch.autocast("cpu", enabled=False):
            queries, keys, values = (part.float() if is_cpu else part for part in parts)
            attended = scaled_dot_product_attention(queries, keys, values, visible[:, None]).transpose(1, 2).flatten(2)
        result: Tensor = self.out_proj(layout.packed(attended))
        return result

    def among(self, states: Tensor, layout: Layout, visible: Tensor) -> Tensor:
        queries, keys, values = (layout.padded(project(states)) for project in (self.q_proj, self.k_proj, self.v_proj))
        return self.forward(queries, keys, values, visible, layout)

    def by_position(self, states: Tensor, layout: Layout) -> Tensor:
        positions = sinusoids(states.shape[1])[None, : layout.longest].to(states.device)
        values, visible = layout.padded(self.v_proj(states)), layout.is_token[:, None]
        return self.forward(self.q_proj(positions), self.k_proj(positions), values, visible, layout)

    def across(self, states: Tensor, layout: Layout, source: Encoded, owners: Ints) -> Tensor:
        rows = layout.tensor(owners)
        keys, values = (
            source.layout.padded(own(source.states)).index_select(0, rows) for own in (self.k_proj, self.v_proj)
        )
        return self.forward(
            layout.padded(self.q_proj(states)), keys, values, source.layout.is_token[rows, None], layout
        )


def split_heads(padded: Tensor) -> Tensor:
    """[sentences, heads, tokens, head width]"""
    return torch.unflatten(padded, 2, (-1, HEAD_UNIT)).transpose(1, 2)


class Layer(nn.Module):
    def __init__(self, shape: Shape, *, reads_source: bool, positional: bool) -> None:
        super().__init__()
        width, self.dropout = shape.width, Dropout(shape.dropout)
        self.self_attn, self.self_attn_layer_norm = Attention(width), nn.LayerNorm(width)
        self.positional_attn = Attention(width) if positional else None
        if self.positional_attn:
            self.positional_attn_layer_norm = nn.LayerNorm(width)
            for near in (self.positional_attn.q_proj, self.positional_attn.k_proj):  # it begins with its neighbours
                nn.init.eye_(near.weight)
        if reads_source:
            self.encoder_attn, self.encoder_attn_layer_norm = Attention(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = linear(width, shape.inner), linear(shape.inner, width, 0.6)
        self.final_layer_norm = nn.LayerNorm(width)

    def forward(self, states: Tensor, layout: Layout, visible: Tensor, source: Encoded | None, owners: Ints) -> Tensor:
        states = self.before_source(states, layout, visible)
        if source is not None:
            read = self.encoder_attn.across(states, layout, source, owners)
            states = self._added(self.encoder_attn_layer_norm, states, read)
        return self._added(self.final_layer_norm, states, self.fc2(gelu(self.fc1(states))))

    def before_source(self, states: Tensor, layout: Layout, visible: Tensor) -> Tensor:
        states = self._added(self.self_attn_layer_norm, states, self.self_attn.among(states, layout, visible))
        if self.positional_attn:
            moved = self.positional_attn.by_position(states, layout)
            states = self._added(self.positional_attn_layer_norm, states, moved)
        return states

    def _added(self, norm: nn.LayerNorm, states: Tensor, change: Tensor) -> Tensor:
        result: Tensor = norm(states + self.dropout(change))
        return result


class Stack(nn.Module):
    """An encoder or a decoder."""

    def __init__(self, shape: Shape, sight: Sight, *, reads_source: bool, positional: bool = False) -> None:
        super().__init__()
        self.shape, self.sight, self.reads_source, self.positional = shape, sight, reads_source, positional
        table = nn.functional.pad(sinusoids(shape.width), (0, 0, _FIRST_POSITION, 0))
        self.embed_positions = nn.Embedding.from_pretrained(table, freeze=False)
        self.layernorm_embedding, self.dropout = nn.LayerNorm(shape.width), Dropout(shape.dropout)
        self.layers = nn.ModuleList(
            Layer(shape, reads_source=reads_source, positional=positional) for _ in range(shape.layers)
        )

    def forward(
        self, inputs: Tensor, layout: Layout, source: Encoded | None = None, owners: Ints | None = None
    ) -> Tensor:
        """The last states of packed embeddings. Sentence i reads source `owners[i]`, by default its own."""
        states, visible = self.opening(inputs, layout)
        for layer in self.layers:
            states = layer(states, layout, visible, source, owners_of(layout, owners))
        return states

    def opening(self, inputs: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """What the first layer reads, and which tokens each may see: [sentences, 1 or tokens, tokens]."""
        visible, places = layout.is_token[:, None], torch.arange(layout.longest, device=layout.device)
        if self.sight == "earlier":
            visible = visible & (places <= places[:, None])
        elif self.sight == "others":  # a lone token has only itself
            visible = visible & ((places != places[:, None]) | layout.tensor(layout.lengths == 1)[:, None, None])
        return self.dropout(self.layernorm_embedding(inputs + self.placed(layout))), visible

    def placed(self, layout: Layout) -> Tensor:
        result: Tensor = self.embed_positions(layout.tensor(layout.positions + _FIRST_POSITION))
        return result


def owners_of(layout: Layout, owners: Ints | None) -> Ints:
    return layout.sentences[layout.starts] if owners is None else owners
