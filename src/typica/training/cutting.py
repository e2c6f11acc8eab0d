"""Documents and pairs as examples of a bounded length, put to the model as `generate` and `compare` put them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from typica.corpus import examples as corpus
from typica.corpus.pairs import check_template, joined, templated
from typica.corpus.skips import Skips
from typica.models.codec import Codec
from typica.training.recipe import Example


@dataclass
class Cutter:
    codec: Codec
    ends: tuple[int, ...]
    most: int  # tokens of an example; for an encoder-decoder model, of each side
    chat: bool
    template: str | None
    skips: Skips = field(default_factory=Skips)
    shortened: int = 0

    def __post_init__(self) -> None:
        check_template(self.template)

    def cut(self, example: corpus.Example) -> Iterator[Example]:
        prompt, text, codec = example.prompt, example.text, self.codec
        if prompt is None:
            tokens = codec.plain_tokens(text)
            yield from (
                self._halves(tokens) if codec.has_encoder else self._windows(codec.beginning(), tokens, chat=False)
            )
            return
        chat = self.chat or not isinstance(prompt, str)
        if isinstance(prompt, str):
            prompt = templated(self.template, prompt)
            prompt, text = (prompt, text) if chat or codec.has_encoder else joined(prompt, text)
        context = codec.context(prompt, chat=chat)
        tokens = codec.continuation(prompt, text, context, chat=chat)
        if codec.has_encoder:
            self.shortened += max(len(context.source), len(tokens)) > self.most
            source = context.source[:-1][: self.most - 1] + context.source[-1:]  # its end token stays
            yield Example(source, context.tokens, tokens[: self.most])
        elif len(context.tokens) < self.most:
            yield from self._windows(context.tokens, tokens, chat=chat)
        else:
            self.skips.add(f"a prompt that fills the {self.most} tokens of --max-tokens", example.place)

    def notes(self) -> list[str]:
        shortened = f"{self.shortened:,} of the pairs lost their ends to the {self.most} tokens of --max-tokens."
        return self.skips.sentences() + [shortened] * bool(self.shortened)

    def _windows(self, given: list[int], tokens: list[int], *, chat: bool) -> Iterator[Example]:
        """Each token is a target once, and the end token after the last."""
        turn_end = self.codec.tokenizer.eos_token_id if chat else None
        tokens = tokens + (list(self.ends[:1]) if turn_end is None else [turn_end])
        start_token, done = self.codec.context("a", chat=False).tokens[: -len(self.codec.plain_tokens("a"))], 0
        while done < len(tokens):
            target = tokens[done : done + self.most - len(given)]
            yield Example([], given, target)
            given, done = [*start_token, target[-1]], done + len(target)

    def _halves(self, tokens: list[int]) -> Iterator[Example]:
        """An encoder-decoder model learns to continue a document."""
        for start in range(0, len(tokens) - 1, self.most):
            window = tokens[start : start + self.most]
            first, second = map(self.codec.decode, (window[: len(window) // 2], window[len(window) // 2 :]))
            if first.strip() and second.strip():
                context = self.codec.context(first, chat=False)
                yield Example(
                    context.source, context.tokens, self.codec.continuation(first, second, context, chat=False)
                )
