"""A model's folder in the Hugging Face layout. No code in it runs, and no pickle is opened."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import transformers
from safetensors import safe_open
from torch import Tensor

from typica.errors import ModelError, TypicaError, first_line

CARD, CARD_FORMAT = "typica.json", 1  # what Typica adds to a model that it trained
WEIGHTS_FILE = re.compile(r"(adapter_)?model([-.].*\d+-of-\d+)?\.safetensors")
_VOCABULARY_FILES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model", "*.tiktoken", "tekken.json")


def refuse_other_formats(name: str, files: Iterable[str]) -> None:
    suffixes = {Path(file).suffix.lower() for file in files}
    if ".gguf" in suffixes:
        raise ModelError(
            f"{name} is in GGUF, llama.cpp's own format; use the transformers checkpoint that it was made from."
        )
    if suffixes & {".bin", ".pt", ".pth", ".ckpt"}:
        raise ModelError(
            f"{name} has its weights in a pickle, which can run code; "
            "if you trust it, load it with transformers and save it again with save_pretrained."
        )


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @property
    def is_adapter(self) -> bool:
        return (self.folder / "adapter_config.json").is_file()

    @property
    def has_tokenizer(self) -> bool:
        """transformers would make up an empty tokenizer for a folder that has none."""
        if any(any(self.folder.glob(pattern)) for pattern in _VOCABULARY_FILES):
            return True
        return "ByT5" in str(self._json("tokenizer_config.json").get("tokenizer_class"))  # bytes need no vocabulary

    def is_complete(self) -> bool:
        return all(file.is_file() for file in self._weight_files()) and (self.has_tokenizer or self.is_adapter)

    def base_name(self) -> str:
        """The model that an adapter was trained on."""
        base = self._json("adapter_config.json").get("base_model_name_or_path")
        if not isinstance(base, str) or not base:
            raise ModelError(
                f"{self.name} doesn't name its base model; set base_model_name_or_path in adapter_config.json."
            )
        return base

    def config(self) -> Any:
        if not (self.folder / "config.json").is_file():
            refuse_other_formats(self.name, (file.name for file in self.folder.glob("*.gguf")))
            raise ModelError(f"{self.name} has no config.json; give a folder that save_pretrained wrote.")
        with self.reading("config.json"):
            return transformers.AutoConfig.from_pretrained(self.folder, trust_remote_code=False)

    def generation_config(self) -> Any:
        with self.reading("generation_config.json"):
            return SimpleNamespace(**(self._json("generation_config.json") or self._json("config.json")))

    def card(self) -> dict[str, Any]:
        """Empty for a model that Typica didn't train."""
        card = self._json(CARD)
        with self.reading(CARD):
            if card and card["format"] > CARD_FORMAT:
                raise ModelError(f"{self.name} was trained by a newer Typica; upgrade.")
        return card

    def tokenizer(self) -> Any:
        if not self.has_tokenizer:
            raise ModelError(f"{self.name} has no tokenizer; save one there with save_pretrained, or pass tokenizer=.")
        with self.reading("tokenizer"):
            return transformers.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    def parameter_count(self) -> int:
        return sum(math.prod(shape) for _, _, shape in self._listing())

    def tensors(self) -> dict[str, Callable[[], Tensor]]:
        """A reader for each tensor. Each maps the file anew, so that what was read leaves memory with the tensor."""
        return {name: partial(_read_tensor, file, name) for file, name, _ in self._listing()}

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Turn whatever a library raises about a damaged or unknown file into one sentence."""
        try:
            yield
        except TypicaError:
            raise
        except Exception as error:
            if "trust_remote_code" in str(error):
                raise ModelError(
                    f"{self.name} needs code of its own, which Typica doesn't run; "
                    "if you trust it, load it with transformers and pass the model to typica.load."
                ) from error
            cause = first_line(error).partition(". ")[0]
            raise ModelError(
                f"The {part} of {self.name} can't be read ({cause}); save or download it again."
            ) from error

    def _listing(self) -> Iterator[tuple[Path, str, list[int]]]:
        for file in self._weight_files():
            if not file.is_file():
                refuse_other_formats(self.name, (other.name for other in self.folder.glob("*model*")))
                raise ModelError(f"{self.name} has no {file.name}; save or download it again.")
            with self.reading("weights"), safe_open(file, "pt") as opened:
                entries = [(file, name, opened.get_slice(name).get_shape()) for name in opened.offset_keys()]
            yield from entries

    def _weight_files(self) -> list[Path]:
        if self.is_adapter:
            return [self.folder / "adapter_model.safetensors"]
        whole = self.folder / "model.safetensors"
        shards = set(self._json("model.safetensors.index.json").get("weight_map", {}).values())
        return [whole] if whole.is_file() or not shards else [self.folder / shard for shard in sorted(shards)]

    def _json(self, file: str) -> dict[str, Any]:
        path = self.folder / file
        with self.reading(file):
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _read_tensor(file: Path, name: str) -> Tensor:
    with safe_open(file, "pt") as opened:
        tensor: Tensor = opened.get_tensor(name)
        return tensor
