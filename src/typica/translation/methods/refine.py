"""Lee et al.: one decoder drafts, and a second predicts every token again from the last draft, until none changes."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from typica.training.recipe import Example, Loss
from typica.translation.blocks import Shape, Stack
from typica.translation.layout import Encoded, Layout
from typica.translation.parallel import DEFAULT_PASSES, Candidate, LengthHead, Options, Parallel, evenly
from typica.translation.transformer import Transformer, token_loss

_CORRUPTED = 0.5  # of a reference's places


class Method(Parallel):
    options = ("passes",)

    def __init__(self, shape: Shape, variant: Mapping[str, str]) -> None:
        super().__init__(shape, variant)
        self.planner = LengthHead(shape.width)
        self.decoder = Stack(shape, "others", reads_source=True, positional=True)
        self.refiner = Stack(shape, "all", reads_source=True)

    def start_from(self, other: Transformer) -> None:
        super().start_from(other)
        self.refiner.load_state_dict(self.decoder.state_dict(), strict=False)

    def translate(self, source: Encoded, options: Options, keys: Sequence[int]) -> list[list[Candidate]]:
        owners, layout = self.planner.likeliest(source, 1)
        drafts = [[own.tolist()] for own in layout.split(self.likeliest(self._draft(source, layout)))]
        for _ in range((options.passes or DEFAULT_PASSES) - 1):
            tokens, layout = Layout.of([drafts[owner][-1] for owner in owners], self.device)
            refined = self.likeliest(self.reread(self.refiner, tokens, layout, source, owners))
            for owner, own in zip(owners, layout.split(refined), strict=True):
                drafts[owner].append(own.tolist())
            # Two drafts that lead to each other would do so for ever.
            owners = owners[[drafts[owner][-1] not in drafts[owner][:-1] for owner in owners]]
            if not len(owners):
                break
        return [[Candidate(own[-1], {"passes": own})] for own in drafts]

    def loss(self, examples: Sequence[Example]) -> Loss:
        source = self.encode([example.source for example in examples])
        targets, layout = Layout.of([example.target for example in examples], self.device)
        logits, planning = self.logits(self._draft(source, layout)), self.planner.loss(source, layout)
        spoilt, _ = Layout.of([corrupted(example.target, self.shape.vocab) for example in examples], self.device)
        is_own = layout.tensor((torch.rand(len(examples)).numpy() < 0.5)[layout.sentences])
        drafts = torch.where(is_own, layout.tensor(self.largest(logits)), spoilt)
        first = token_loss(logits, targets)
        second = token_loss(self.logits(self.reread(self.refiner, drafts, layout, source)), targets)
        assert first.surprisal is not None
        assert second.surprisal is not None
        surprisal = (first.surprisal + second.surprisal) / 2 + planning.detach()
        return Loss(first.objective + second.objective + planning, surprisal)

    def _draft(self, source: Encoded, layout: Layout) -> Tensor:
        return self.from_copies(self.decoder, source, [*map(evenly, source.layout.lengths - 1, layout.lengths)])[0]


def corrupted(tokens: list[int], vocab: int) -> list[int]:
    """At a corrupted place a token is replaced at random, repeated in the next place, or swapped with the next."""
    spoilt, draws = [*tokens], torch.rand(3, len(tokens), dtype=torch.float64).numpy()
    for at in np.flatnonzero(draws[0] < _CORRUPTED):
        harm = int(3 * draws[1, at])
        if harm == 0:
            spoilt[at] = int(vocab * draws[2, at])
        elif at + 1 < len(spoilt):
            spoilt[at : at + 2] = [spoilt[at]] * 2 if harm == 1 else [spoilt[at + 1], spoilt[at]]
    return spoilt
