import random
from pathlib import Path

import pytest

from typica.cli import main

SMALL = ["--width", "64", "--layers", "1", "--vocabulary-size", "500", "--batch-size", "32", "--learning-rate", "0.004"]


class Language:
    """Each phrase has two right translations, as "thank you" has "Danke schön" and "Vielen Dank"."""

    def __init__(self):
        self.phrases = {
            f"thank{own} you{own}": [f"danke{own} schön{own}", f"vielen{own} dank{own}"] for own in "abcdefgh"
        }
        self.words = {"now": "jetzt", "please": "bitte sehr", "then": "dann"}

    def pairs(self, count, seed):
        draws, both = random.Random(seed), self.phrases | {word: [own] for word, own in self.words.items()}
        sentences = (draws.sample(sorted(both), draws.randint(1, 3)) for _ in range(count))
        return [(" ".join(parts), " ".join(draws.choice(both[part]) for part in parts)) for parts in sentences]

    def is_right(self, source, text):
        for phrase, (first, second) in self.phrases.items():
            source, text = source.replace(phrase, first), text.replace(second, first)
        return " ".join(self.words.get(word, word) for word in source.split()) == text


@pytest.fixture(scope="session")
def language():
    return Language()


@pytest.fixture(scope="session")
def bitext(tmp_path_factory, language):
    files = [tmp_path_factory.mktemp("bitext") / name for name in ("train.en", "train.de")]
    for file, side in zip(files, zip(*language.pairs(3000, 0), strict=True), strict=True):
        file.write_text("\n".join(side) + "\n", "utf-8")
    return files


@pytest.fixture(scope="session")
def train(bitext, tmp_path_factory):
    def run(*options, out=None, status=0):
        out = out or tmp_path_factory.mktemp("translator")
        sizes = SMALL[6:] if any(isinstance(own, Path) for own in options) else SMALL  # else they are the teacher's
        arguments = ["train", "translator", *bitext, "-o", out, "--precision", "float32", *sizes, *options]
        assert main.run([*map(str, arguments)]) == status
        return out

    return run


@pytest.fixture(scope="session")
def distilled(train):
    """The whole pipeline."""
    return train("--steps", 900)
