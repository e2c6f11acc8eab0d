"""Text to tokens and back, the same way for generating and for scoring."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

from jinja2 import TemplateError

from typica.errors import InputError, ModelError, first_line
from typica.models.network import Context
from typica.models.spelling import Spelling

Messages = Sequence[Mapping[str, str]]
Prompt = str | Messages

LEAD_IN = 8  # tokens


class Codec:
    def __init__(self, tokenizer: Any, *, name: str, vocab: int, start: int | None, has_encoder: bool) -> None:
        self.tokenizer, self.name, self.vocab = tokenizer, name, vocab
        self.start, self.has_encoder = start, has_encoder
        self.special_ids = frozenset(tokenizer.all_special_ids)

    @classmethod
    def of(cls, tokenizer: Any, name: str, config: Any, start: int | None) -> "Codec":
        vocab, has_encoder = config.get_text_config(decoder=True).vocab_size, bool(config.is_encoder_decoder)
        return cls(tokenizer, name=name, vocab=vocab, start=start, has_encoder=has_encoder)

    def context(self, prompt: Prompt, *, chat: bool) -> Context:
        """What the model reads before it continues or answers `prompt`."""
        tokens = self._encode(self._template(prompt), special=False) if chat else self._encode_prompt(prompt)
        if not self.has_encoder:
            return Context(tokens or self.beginning(), [])
        if not prompt:
            raise InputError(f"{self.name} is an encoder-decoder model, and needs a prompt that isn't empty.")
        return Context(self.beginning(), tokens)

    def continuation(self, prompt: Prompt, text: str, context: Context, *, chat: bool) -> list[int]:
        """The tokens of `text` where it follows `prompt`, whose `context` this is."""
        if self.has_encoder:
            return self._checked(self.tokenizer(text_target=writable(text), verbose=False)["input_ids"])
        if prompt:
            # Some tokenizers put a space before any text, so the two are encoded as one where that keeps the join.
            joined = (
                self._encode(self._template(prompt) + text, special=False)
                if chat
                else self._encode_prompt(f"{prompt}{text}")
            )
            if joined[: len(context.tokens)] == context.tokens:
                return joined[len(context.tokens) :]
        alone = self._encode(text, special=False)
        if prompt and self.decode_after(context.tokens, alone[:LEAD_IN]).startswith(" ") > text.startswith(" "):
            line, after_line = (self._encode(own, special=False) for own in ("\n", "\n" + text))
            return after_line[len(line) :] if after_line[: len(line)] == line else alone
        return alone

    def plain_tokens(self, text: str) -> list[int]:
        return self._checked(plain_tokens(self.tokenizer, writable(text)))

    def beginning(self) -> list[int]:
        if self.start is None:
            raise ModelError(f"{self.name} has no start token, so it needs a prompt that isn't empty.")
        return [self.start]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def decode_after(self, before: Sequence[int], tokens: Sequence[int]) -> str:
        """What `tokens` add to a text. Some tokenizers drop the space that a text begins with."""
        lead = lead_in(self.decode, before)
        return self.decode([*lead, *tokens])[len(self.decode(lead)) :]

    def extensions(self, token: int) -> list[int]:
        """The tokens that begin with this one, itself included."""
        piece = self.tokenizer.convert_ids_to_tokens(token)
        following = range(bisect_left(self._pieces, (piece,)), len(self._pieces))
        run = takewhile(lambda index: self._pieces[index][0].startswith(piece), following)
        return [self._pieces[index][1] for index in run]

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self.tokenizer, self.vocab)

    @cached_property
    def _pieces(self) -> list[tuple[str, int]]:
        hidden = self.special_ids | {
            token for token, added in self.tokenizer.added_tokens_decoder.items() if added.special
        }
        vocabulary = self.tokenizer.get_vocab().items()
        return sorted(
            (piece, token)
            for piece, token in vocabulary
            if token < self.vocab
            and token not in hidden
            and not piece.startswith("<0x")  # a byte's name isn't its text
        )

    def _encode_prompt(self, prompt: Prompt) -> list[int]:
        if not isinstance(prompt, str):
            raise InputError("A prompt is a list of messages, which needs the chat option; turn it on.")
        tokens = self._encode(prompt, special=True)
        if self._closes_texts and not self.has_encoder:  # an end token would have the model start anew
            return tokens[:-1]
        return tokens

    @cached_property
    def _closes_texts(self) -> bool:
        return self._encode("a", special=True)[-1:] != self._encode("a", special=False)[-1:]

    def _template(self, prompt: Prompt) -> str:
        if not getattr(self.tokenizer, "chat_template", None):
            raise ModelError(f"{self.name} has no chat template; leave chat off, or use an instruction-tuned model.")
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        try:
            return str(self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))
        except TemplateError as error:
            raise InputError(
                f"The chat template of {self.name} refuses these messages: {first_line(error)}."
            ) from error

    def _encode(self, text: str, *, special: bool) -> list[int]:
        return self._checked(self.tokenizer(writable(text), add_special_tokens=special, verbose=False)["input_ids"])

    def _checked(self, tokens: list[int]) -> list[int]:
        if tokens and max(tokens) >= self.vocab:
            raise ModelError(
                f"The tokenizer gave token {max(tokens)}, but {self.name} knows only {self.vocab}; "
                "use the tokenizer that the model was trained with."
            )
        return tokens


def plain_tokens(tokenizer: Any, text: str) -> list[int]:
    """With no start or end token, even where the text spells one."""
    return list(tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"])


def lead_in(decode: Callable[[Sequence[int]], str], tokens: Sequence[int]) -> list[int]:
    """The last few tokens, from a character's start: spacing, and a character's first bytes, depend on them."""
    tails = [list(tokens[-count:]) for count in range(LEAD_IN, LEAD_IN + 4)]
    return next((tail for tail in tails if not decode(tail).startswith("\N{REPLACEMENT CHARACTER}")), tails[0])


def writable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"A text holds {text[error.start]!a} at character {error.start}, which is no Unicode character; "
            "read it with its right encoding."
        ) from error
    return text
