"""Any translator, on pairs of tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from typica.training.recipe import Example, Loss, Recipe, shuffled
from typica.translation.autoregressive import Autoregressive
from typica.translation.blocks import WINDOW
from typica.translation.parallel import Parallel
from typica.translation.transformer import Transformer

_COVERED = 99.9  # percent of the training sentences, which count as a usual length
_SHORTEST_LIMIT = 16


class TranslatorRecipe(Recipe):
    kind, learning_rate, batch_size, room = "translator", 1e-3, 64, 1.5

    def __init__(
        self,
        module: Transformer,
        tokenizer: Any,
        training: list[Example],
        validation: list[Example],
        about: dict[str, Any],
        teacher: Autoregressive | None = None,
    ) -> None:
        """With a `teacher`, the module is fine-tuned against it."""
        self.module, self.tokenizer, self.about, self.teacher = module, tokenizer, about, teacher
        self.examples, self.validation, self.size = training, validation, len(training)
        self.keeps_best = False  # BLEU goes on rising after the loss has turned

    def batch(self, step: int, size: int, seed: int) -> list[Example]:
        return [self.examples[at] for at in shuffled(self.size, step * size, size, seed)]

    def loss(self, examples: Sequence[Example], step: int | None) -> Loss:
        if self.teacher and step is not None and isinstance(self.module, Parallel):
            return self.module.fine_tuning_loss(examples, self.teacher.to(self.module.device))
        loss: Loss = self.module.loss(examples)
        return loss

    def card(self) -> dict[str, Any]:
        def usual(lengths: list[int]) -> int:
            return int(np.clip(np.percentile(lengths, _COVERED, method="higher"), _SHORTEST_LIMIT, WINDOW - 1))

        return self.about | {
            "longest_source": usual([len(example.source) for example in self.examples]),
            "longest_target": usual([len(example.target) for example in self.examples]),
        }
