"""Sentences a line each, and two such files side by side."""

import hashlib
import random
from pathlib import Path
from typing import NamedTuple

from typica.corpus.files import decoded, name_of, read_bytes
from typica.errors import InputError

MOST_PAIRS = 2_000_000
_HELD_SHARE, _MOST_HELD = 0.02, 1000

Pair = tuple[str, str]


class Bitext(NamedTuple):
    name: str
    pairs: list[Pair]  # with text on both sides
    notes: list[str]

    def identity(self) -> dict[str, str]:
        return {"name": self.name, "digest": hashlib.sha256(ascii(self.pairs).encode()).hexdigest()[:12]}


def lines_of(text: str) -> list[str]:
    """Only a line feed ends a line, if the text has one, as for `wc -l`: other separators occur inside sentences."""
    end = "\n" if "\n" in text else "\r"
    return [line.removesuffix("\r") for line in text.removesuffix(end).split(end)] if text else []


def read_lines(path: Path) -> list[str]:
    return lines_of(decoded(read_bytes(path), path)[0])


def side_by_side(first: list[str], second: list[str], first_name: str, second_name: str) -> list[Pair]:
    """Empty lines at the end don't count."""
    counts = [max((number for number, line in enumerate(own, 1) if line.strip()), default=0) for own in (first, second)]
    if len(first) != len(second) and counts[0] != counts[1]:
        raise InputError(
            f"{first_name} has {counts[0]:,} lines and {second_name} has {counts[1]:,}; "
            "each line must translate the same line of the other."
        )
    return [(" ".join(one.split()), " ".join(other.split())) for one, other in zip(first, second, strict=False)]


def read_bitext(source: Path, target: Path) -> Bitext:
    names = name_of(source), name_of(target)
    lines = side_by_side(read_lines(source), read_lines(target), *names)
    pairs, halves = [pair for pair in lines if all(pair)], sum(any(pair) and not all(pair) for pair in lines)
    if not 0 < len(pairs) <= MOST_PAIRS:
        raise InputError(f"{' and '.join(names)} give {len(pairs):,} pairs; give 1 to {MOST_PAIRS:,}.")
    notes = [f"Left out {halves:,} lines that are empty in only one of {' and '.join(names)}."] * bool(halves)
    return Bitext(" and ".join(names), pairs, notes)


def held_out(bitext: Bitext, seed: int) -> tuple[list[Pair], list[Pair]]:
    """Pairs to train and to validate on. All translations of a sentence stay on one side."""
    sources = list(dict.fromkeys(source for source, _ in bitext.pairs))
    if len(sources) < 2:
        raise InputError(f"{bitext.name} have only one sentence, which leaves none to validate on; give more.")
    held = set(random.Random(seed).sample(sources, min(max(round(_HELD_SHARE * len(sources)), 1), _MOST_HELD)))
    return [pair for pair in bitext.pairs if pair[0] not in held], [pair for pair in bitext.pairs if pair[0] in held]
