"""The teacher, as it is trained and consulted in training. It translates as a BART, on Typica's decoding loops."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from typica.models.lean.attention import HEAD_UNIT
from typica.training.recipe import Example, Loss
from typica.translation.blocks import Layer, Shape, Stack, owners_of, split_heads
from typica.translation.layout import Encoded, Ints, Layout
from typica.translation.transformer import END, Transformer, token_loss


class Autoregressive(Transformer):
    architecture, dropout = "BartForConditionalGeneration", 0.2

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.decoder = Stack(shape, "earlier", reads_source=True)

    def loss(self, examples: Sequence[Example]) -> Loss:
        targets, layout = Layout.of([example.target for example in examples], self.device)
        return token_loss(
            self.following(self.encode([example.source for example in examples]), targets, layout), targets
        )

    def following(self, source: Encoded, targets: Tensor, layout: Layout, owners: Ints | None = None) -> Tensor:
        """The logits of each packed target, given those before it."""
        return self.logits(self.decoder(self._inputs(targets, layout), layout, source, owners))

    @torch.no_grad()
    def attended(self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> list[Ints]:
        """For each target token, the source token that the last layer but one attends to most as it writes it."""
        source, (ids, layout) = self.encode(sources), Layout.of(targets, self.device)
        states, visible = self.decoder.opening(self._inputs(ids, layout), layout)
        *lower, layer = cast(list[Layer], [*self.decoder.layers])[: max(self.shape.layers - 1, 1)]
        for below in lower:
            states = below(states, layout, visible, source, owners_of(layout, None))
        queries = layout.padded(layer.encoder_attn.q_proj(layer.before_source(states, layout, visible)))
        keys = source.layout.padded(layer.encoder_attn.k_proj(source.states))
        scores = split_heads(queries) @ split_heads(keys).mT * HEAD_UNIT**-0.5
        weights = scores.masked_fill(~source.layout.is_token[:, None, None], -torch.inf).softmax(3).sum(1)
        is_word = source.layout.padded((source.ids != END)[:, None]).mT
        return layout.split(layout.packed(weights * is_word).argmax(1).cpu().numpy())

    def _inputs(self, targets: Tensor, layout: Layout) -> Tensor:
        return self.embedded(targets.roll(1).index_fill(0, layout.tensor(layout.starts), END))
