"""Text to train on, and text to validate on that shares no book or group with it."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from typica.corpus.examples import Example
from typica.corpus.skips import Skips
from typica.errors import InputError

HELD_OUT = 0.05
_LONG_SENTENCE, _LONGEST_WORD = 40, 30  # bytes of letters; characters
_FEWEST_SENTENCES = 20  # in a text that counts as a book


class Split(NamedTuple):
    training: list[Example]
    validation: list[Example]
    notes: list[str]


def split(examples: Sequence[Example], validation: Sequence[Example] | None, seed: int) -> Split:
    """Without `validation`, a twentieth of the groups is held out; of a single group, its end."""
    skips = Skips()
    training = _without_copies(examples, validation or (), skips)
    if not training:
        raise InputError("All of the training text is in the validation text too; validate on other text.")
    if validation is not None:
        return Split(training, list(validation), skips.sentences())

    sizes = Counter[str]()
    for example in training:
        sizes[example.group] += len(example.text)
    if len(sizes) == 1:
        note = "There is one source only, so validation is on its last twentieth."
        return Split(*_with_end_apart(training), [*skips.sentences(), note])
    groups = random.Random(seed).sample(list(sizes), len(sizes))
    groups.sort(key=lambda group: sizes[group] > sizes.total() / 4)  # the bulk of the text is for training
    held = set(groups[: max(round(HELD_OUT * len(groups)), 1)])
    parts = ([example for example in training if (example.group in held) == side] for side in (False, True))
    return Split(next(parts), next(parts), skips.sentences())


def _without_copies(examples: Sequence[Example], elsewhere: Sequence[Example], skips: Skips) -> list[Example]:
    """A book is a copy if most of its sentences are in longer ones, whatever its spacing, case and punctuation."""
    held = [_sentences(example.text) for example in elsewhere]
    seen, books = set[int]().union(*held), [own for own in held if len(own) >= _FEWEST_SENTENCES]
    whole, copies = {(str(example.prompt), example.text) for example in elsewhere}, set()
    for index, example in sorted(enumerate(examples), key=lambda entry: -len(entry[1].text)):
        own = _sentences(example.text) if example.prompt is None else set()
        is_copy = len(own) >= _FEWEST_SENTENCES and 2 * len(own & seen) > len(own)
        is_copy |= any(2 * len(own & book) > len(book) for book in books)  # an omnibus that holds one
        if is_copy or (str(example.prompt), example.text) in whole:
            skips.add("mostly the same text as another", example.place)
            copies.add(index)
        seen |= own
    return [example for index, example in enumerate(examples) if index not in copies]


def _sentences(text: str) -> set[int]:
    sentences = re.sub(r"[^\w.]|_", "", re.sub("[!?。！？।]", ".", text.lower())).encode().split(b".")  # noqa: RUF001
    return {hash(sentence) for sentence in sentences if len(sentence) >= _LONG_SENTENCE}


def _with_end_apart(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    if len(examples) > 1:
        held = max(round(HELD_OUT * len(examples)), 1)
        return examples[:-held], examples[-held:]
    (only,) = examples
    cut = round(len(only.text) * (1 - HELD_OUT))
    cut = max(only.text.rfind(" ", max(cut - _LONGEST_WORD, 0), cut), 0) or cut
    if only.prompt is not None or cut == len(only.text):
        raise InputError(f"{only.place} is too little to train and validate on; give more text.")
    return [only._replace(text=only.text[:cut])], [only._replace(text=only.text[cut:].lstrip())]
