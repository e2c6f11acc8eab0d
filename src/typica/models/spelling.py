"""The bytes that each token adds to a text, whatever the kind of tokenizer."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from operator import contains
from typing import Any

# Byte-level tokenizers name printable bytes by themselves, and the others by the characters from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = sorted(set(range(0x100)) - set(_PRINTABLE))
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(0x100 + n): byte for n, byte in enumerate(_UNPRINTABLE)}


class Spelling:
    def __init__(self, tokenizer: Any, vocab: int) -> None:
        self.tokenizer = tokenizer
        # A token is decoded after another, since a text's first token may lose its space.
        before = tokenizer.encode("a", add_special_tokens=False)
        pairs = [before, *([*before, token] for token in range(min(vocab, len(tokenizer))))]
        lead, *texts = tokenizer.batch_decode(pairs, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        self.pieces = [self._bytes(token, text[len(lead) :]) for token, text in enumerate(texts)]
        self.pieces += [b""] * (vocab - len(self.pieces))
        self.tokens: dict[bytes, list[int]] = defaultdict(list)
        for token, piece in enumerate(self.pieces):
            self.tokens[piece].append(token)
        self.longest = max(map(len, self.pieces))
        self.starting_with, self.ending_with, self.holding = (
            lru_cache(256)(partial(self._matching, test)) for test in (bytes.startswith, bytes.endswith, contains)
        )

    def split(self, text: str) -> list[bytes] | None:
        """Pieces that spell exactly `text`: the tokenizer's own if they do, or else the longest at each place."""
        for asked in (text, text.removeprefix(" ")):  # some tokenizers add the space themselves
            tokens = self.tokenizer.encode(asked, add_special_tokens=False)
            pieces = [self.pieces[token] for token in tokens if token < len(self.pieces)]
            if b"".join(pieces) == text.encode():
                return pieces
        rest, pieces = text.encode(), []
        while rest:
            fitting = (rest[:size] for size in range(self.longest, 0, -1) if rest[:size] in self.tokens)
            if (piece := next(fitting, None)) is None:
                return None
            pieces.append(piece)
            rest = rest[len(piece) :]
        return pieces

    def first_token(self, spelt: bytes) -> int:
        """The longest that `spelt` begins with."""
        heads = (spelt[:size] for size in range(min(len(spelt), self.longest), -1, -1))
        return next(tokens[0] for head in heads if (tokens := self.tokens.get(head)))

    def _matching(self, test: Callable[[bytes, bytes], bool], part: bytes) -> list[int]:
        return [token for token, piece in enumerate(self.pieces) if test(piece, part)]

    def _bytes(self, token: int, text: str) -> bytes:
        if "\N{REPLACEMENT CHARACTER}" in text:  # part of a character: only its name says which
            name = self.tokenizer.convert_ids_to_tokens(token)
            if re.fullmatch(r"<0x[0-9A-F]{2}>", name):
                return bytes.fromhex(name[3:5])
            if set(name) <= _BYTE_OF.keys():
                return bytes(_BYTE_OF[character] for character in name)
        return text.encode()
