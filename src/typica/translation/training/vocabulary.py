"""Subwords for both languages."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tokenizers
import transformers

from typica.storage import remembered
from typica.translation.transformer import END, MASK, PAD

_SPECIAL = {PAD: "<pad>", END: "</s>", MASK: "<mask>"}


def learnt(texts: Iterable[str], size: int, file: Path) -> Any:
    """Byte-level BPE, which can spell any text. It is kept in `file`."""

    def learn() -> str:
        backend = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True, unicode_normalizer="nfc")
        backend.train_from_iterator(texts, size, show_progress=False, special_tokens=[*_SPECIAL.values()])
        backend.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", END)])
        return str(backend.to_str())

    backend = tokenizers.Tokenizer.from_str(remembered(file, learn))
    names = {"pad_token": _SPECIAL[PAD], "eos_token": _SPECIAL[END], "mask_token": _SPECIAL[MASK]}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, split_special_tokens=True, **names)


def encoded(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    """With no end token."""
    return list(tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"])
