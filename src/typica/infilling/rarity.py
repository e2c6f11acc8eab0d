"""Which words of a text are rare. A tokenizer numbers its pieces from the commonest on, so no word list is needed."""

import math
import re
from collections.abc import Iterable

from typica.infilling.gap import WORD
from typica.models.codec import Codec

_COMMON_SHARE, _NEVER_A_NAME = 0.07, 0.01  # of a vocabulary
_SHORTEST = 4  # letters, but for a name
_INSIDE_A_SENTENCE = re.compile(r"(?:(?<=[a-z,;] )|(?<=\bM[rs]\. )|(?<=\bMrs\. ))[^\W\d_]{2,}")
_ENDING = re.compile(r"['’](s|d|ll|re|ve|m)\Z|\w+n['’]t\Z")


def rare_words(codec: Codec, text: str, passage: str, most: int, common: float = _COMMON_SHARE) -> list[str]:
    """The names and the rarest words of `text`, in its order. The `passage` around it shows what is a name."""
    inside = set(_INSIDE_A_SENTENCE.findall(passage))

    def is_name(word: str) -> bool:
        """Unless the passage tells, by whether the word is commoner with its capital."""
        first = word.partition("-")[0]
        lowered = codec.plain_tokens(" " + first.lower())
        if not first[0].isupper() or (len(lowered) == 1 and lowered[0] < _NEVER_A_NAME * codec.vocab):
            return False
        if first in inside or first.lower() in inside:
            return first in inside
        return _rarity(codec, first) < _rarity(codec, first.lower())

    stems = (_ENDING.sub("", word) for word in WORD.findall(text))
    words = dict.fromkeys(word if is_name(word) else word.lower() for word in stems if word)
    rarities = {word: _rarity(codec, word) if word == word.lower() else math.inf for word in words}
    rare = [word for word in words if rarities[word] > math.log(common * codec.vocab)]
    chosen = sorted(rare, key=lambda word: -rarities[word])[:most]
    return [word for word in rare if word in chosen]


def besides(words: Iterable[str], given: list[str]) -> list[str]:
    """The writer's words, then those of `words` that they don't hold."""
    held = {word.lower() for phrase in given for word in WORD.findall(phrase)}
    return [*given, *(word for word in words if word.lower() not in held)]


def _rarity(codec: Codec, word: str) -> float:
    if len(word) < _SHORTEST and word.isascii():
        return 0
    return sum(math.log(token + 1) for token in codec.plain_tokens(" " + word))
