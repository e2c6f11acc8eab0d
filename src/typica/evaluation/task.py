"""What a model is asked to write, and the one form in which human and generated text are counted."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from typica.corpus.chat import Messages
from typica.decoding.arguments import fitting_context
from typica.models.model import Model
from typica.models.network import Context


class Passage(NamedTuple):
    prompt: str | Messages
    human: str
    capped: bool  # whether the human text was cut
    group: str


@dataclass(frozen=True)
class Task:
    """Continuations have exactly `new_tokens`. Replies end by themselves, or are capped there."""

    replies: bool
    chat: bool
    new_tokens: int
    prompt_tokens: int  # cut from a plain document

    def is_answered_by(self, model: Model) -> bool:
        """Whether this model's text stands apart from its prompt, as against reading on from it."""
        return model.codec.has_encoder or self._chats(model)

    def normalised(self, model: Model, text: str) -> str:
        text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text)).rstrip("\N{REPLACEMENT CHARACTER}")
        if model.codec.has_encoder:  # T5 can't write a line break, and BART wasn't taught to
            return " ".join(text.split())
        return text.strip() if self.chat else text.rstrip() if self.replies else text

    def tokenised(self, model: Model, prompt: str | Messages, text: str) -> tuple[Context, list[int]]:
        """What `model` has read before the text, and the text's own tokens, with no start or end token."""
        codec, chat = model.codec, self._chats(model)
        if not chat and not isinstance(prompt, str):
            prompt = "\n\n".join(message["content"] for message in prompt)
        if codec.has_encoder:
            context, lead = fitting_context(model, prompt, "A prompt", chat=chat), lead_tokens(model)
            tokens = codec.continuation(prompt, text, context, chat=chat)[len(lead) :]
            ends = bool(tokens) and tokens[-1] in model.special.ends
            return context._replace(tokens=context.tokens + lead), tokens[:-1] if ends else tokens
        context = codec.context(prompt, chat=chat)
        if text.endswith("\n"):  # GPT-2 spells line breaks at the very end as it does nowhere else
            *tokens, last = codec.continuation(prompt, text + "A", context, chat=chat)
            if codec.decode([last]) == "A":
                return context, tokens
        return context, codec.continuation(prompt, text, context, chat=chat)

    def cut(self, model: Model, prompt: str | Messages, text: str) -> tuple[str, int]:
        """The text in its normal form, with at most `new_tokens`, and how many tokens it had."""
        text = self.normalised(model, text[: 64 * self.new_tokens])
        context, tokens = self.tokenised(model, prompt, text)
        if len(tokens) > self.new_tokens:
            text = self.normalised(model, model.codec.decode_after(context.tokens, tokens[: self.new_tokens]))
        return text, len(tokens)

    def _chats(self, model: Model) -> bool:
        return self.chat and bool(getattr(model.codec.tokenizer, "chat_template", None))


def lead_tokens(model: Model) -> list[int]:
    """Those that an encoder-decoder model writes before any text."""
    frame = model.codec.continuation("", "", Context([], []), chat=False) if model.codec.has_encoder else []
    return [token for token in frame if token not in model.special.ends]
