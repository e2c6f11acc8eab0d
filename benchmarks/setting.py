"""What all benchmarks share: the models, and text to feed them."""

from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from typica.compiled.jit import HAS_BFLOAT16
from typica.corpus.prompts import read_prompts

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"
OTHER_PRECISION = "float32" if HAS_BFLOAT16 else "bfloat16"  # than auto
WORKSHOP = Path(".bench")  # for the peers' converted weights


@dataclass(frozen=True)
class Setting:
    rounds: int
    models: list[str]
    text_file: Path | None
    article_file: Path | None
    gguf_files: list[Path]

    def passages(self, tokenizer: Any, count: int, length: int) -> list[list[int]]:
        """`count` openings of exactly `length` tokens, which survive a round trip through text."""
        if self.text_file:
            texts = [str(entry.prompt) for entry in read_prompts(self.text_file)]
        else:  # prose that every Python installation has
            texts = [" ".join(topic.split()) for topic in topics.values()]
        cut = (tokenizer.encode(text[: 20 * length])[:length] for text in texts)
        whole = [ids for ids in cut if len(ids) == length and tokenizer.encode(tokenizer.decode(ids)) == ids]
        return list(islice(cycle(whole), count))
