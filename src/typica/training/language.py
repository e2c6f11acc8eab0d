"""Fine-tune a language model by likelihood, with no label smoothing, and optionally against repetition."""

import random
from array import array
from collections.abc import Iterable, Sequence

from torch.nn.functional import nll_loss

from typica.corpus import examples as corpus
from typica.corpus.splits import Split
from typica.errors import InputError
from typica.models.codec import Codec
from typica.models.model import window_of
from typica.models.special import SpecialTokens
from typica.training import unlikelihood
from typica.training.cutting import Cutter
from typica.training.recipe import IGNORED, Example, Loss, Recipe, predicted, shuffled
from typica.training.start import Start

DEFAULT_TOKENS = 256
_VALIDATION_EXAMPLES = 512


class LanguageRecipe(Recipe):
    kind, batch_size = "lm", 8

    def __init__(
        self,
        start: Start,
        texts: Split,
        *,
        most_tokens: int | None,
        chat: bool,
        template: str | None,
        against: str | None,
    ) -> None:
        """`against` is the unlikelihood loss: "token", "sequence" or "both"."""
        self.module, self.tokenizer, name = start
        config = self.module.config
        special = SpecialTokens.of(self.module.generation_config, config, self.tokenizer)
        codec, self.window = Codec.of(self.tokenizer, name, config, special.start), window_of(config)
        if most_tokens and most_tokens > self.window:
            raise InputError(f"{name} holds {self.window} tokens, not {most_tokens}; lower --max-tokens.")
        self.cutter = Cutter(codec, special.ends, most_tokens or min(DEFAULT_TOKENS, self.window), chat, template)
        self.examples, held = self._cut(texts.training), self._cut(texts.validation)
        self.size, self.against, self.keeps_best = len(self.examples), against, against is None
        self.learning_rate = 3e-4 if hasattr(self.module, "peft_config") or codec.has_encoder else 5e-5
        count = min(len(held), _VALIDATION_EXAMPLES, max(self.size // 200, 16))  # ten checks cost little beside a pass
        self.validation = [Example(*map(list, own)) for own in random.Random(0).sample(held, count)]

    def batch(self, step: int, size: int, seed: int) -> list[Example]:
        examples = [Example(*map(list, self.examples[at])) for at in shuffled(self.size, step * size, size, seed)]
        return [*map(self._prefix, examples)] if self._rolls_out(step) else examples

    def loss(self, examples: Sequence[Example], step: int | None) -> Loss:
        if self._rolls_out(step):
            return Loss(unlikelihood.sequence_level(self.module, examples, self.cutter.ends), None)
        if step is None or self.against not in ("token", "both"):
            return super().loss(examples, step)
        logits, targets = predicted(self.module, examples)
        log_probs = logits.log_softmax(-1)
        surprisal = nll_loss(log_probs.flatten(0, 1), targets.flatten(), ignore_index=IGNORED, reduction="sum")
        return Loss(surprisal + unlikelihood.token_level(log_probs, targets), surprisal.detach())

    def _rolls_out(self, step: int | None) -> bool:
        return self.against in ("sequence", "both") and step is not None and step % 2 == 1

    def _prefix(self, example: Example) -> Example:
        """Its target only says how much to write."""
        length = min(unlikelihood.ROLLOUT, self.window // 2)
        more = 0 if example.source else max(unlikelihood.PREFIX - len(example.given), 0)
        return Example(
            example.source, (example.given + example.target[:-1][:more])[length - self.window :], [0] * length
        )

    def _cut(self, texts: Iterable[corpus.Example]) -> list[tuple["array[int]", ...]]:
        """Arrays take a ninth of the memory of lists."""
        examples = [tuple(array("i", part) for part in own) for text in texts for own in self.cutter.cut(text)]
        if not examples:
            raise InputError(
                " ".join(["No example is left; give more text, or raise --max-tokens.", *self.cutter.notes()])
            )
        return examples
