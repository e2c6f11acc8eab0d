"""The model that training starts from."""

import hashlib
from typing import Any, NamedTuple

import torch

from typica.errors import ModelError
from typica.models import hub, modules
from typica.models.checkpoint import Checkpoint
from typica.models.hardware import choose_device, free_bytes, in_words

_BYTES_A_WEIGHT = {False: 16, True: 4}  # with its gradient and Adam's two moments, or frozen under LoRA


class Start(NamedTuple):
    module: Any
    tokenizer: Any
    name: str

    def identity(self) -> dict[str, str]:
        """A model is known by its content, since names and paths move."""
        digest = hashlib.sha256(ascii(sorted(self.tokenizer.get_vocab().items())).encode())
        for weight in self.module.parameters():
            digest.update(weight.detach().flatten()[:64].to("cpu", torch.float16).numpy().tobytes())
        return {"name": self.name, "digest": digest.hexdigest()[:12]}


def pretrained(name: str, device: str, *, lora: int | None = None) -> Start:
    """In float32. With `lora`, the weights are frozen beside adapters of that rank."""

    def vet(checkpoint: Checkpoint, parameters: int) -> None:
        if checkpoint.is_adapter:
            raise ModelError(f"{name} is a LoRA adapter; train from its base, {checkpoint.base_name()}.")
        if not modules.writes_text(checkpoint.config()):
            raise ModelError(f"{name} doesn't write text; use a causal or encoder-decoder language model.")
        needed, free = parameters * _BYTES_A_WEIGHT[bool(lora)], free_bytes(choose_device(device))
        if needed > free:
            mend = "use a smaller model" if lora else "use --lora, or a smaller model"
            raise ModelError(f"Training {name} needs {in_words(needed)}, and {in_words(free)} is free; {mend}.")

    checkpoint = hub.locate(name, vet)
    config = None if checkpoint.is_adapter else checkpoint.config()
    vet(checkpoint, checkpoint.parameter_count())
    module = modules.read_module(checkpoint, config, torch.float32)
    if lora:
        # An adapter finds its base by this name, from any working directory.
        module.name_or_path = name if checkpoint.folder.parent.name == "snapshots" else str(checkpoint.folder.resolve())
        module = _with_adapters(module, lora)
    return Start(module, checkpoint.tokenizer(), name)


def _with_adapters(module: Any, rank: int) -> Any:
    try:
        import peft
    except ImportError as error:
        raise ModelError("--lora needs the lora extra; run 'pip install peft'.") from error
    with modules.quietly():
        return peft.get_peft_model(module, peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))
