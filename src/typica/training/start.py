"""The model that training starts from."""

import hashlib
from pathlib import Path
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
        for name, weight in self.module.named_parameters():
            if "lora_A" not in name and ("lora_B" not in name or weight.any()):  # new adapters are the seed's doing
                digest.update(weight.detach().flatten()[:64].to("cpu", torch.float16).numpy().tobytes())
        return {"name": self.name, "digest": digest.hexdigest()[:12]}


def pretrained(name: str, device: str, *, lora: int | None = None) -> Start:
    """In float32. With `lora`, the weights are frozen beside adapters of that rank. An adapter trains on as one."""

    def vet(checkpoint: Checkpoint, parameters: int) -> None:
        if checkpoint.is_adapter:
            return
        if not modules.writes_text(checkpoint.config()):
            raise ModelError(f"{name} doesn't write text; use a causal or encoder-decoder language model.")
        is_frozen = bool(lora or adapter)
        needed, free = parameters * _BYTES_A_WEIGHT[is_frozen], free_bytes(choose_device(device))
        if needed > free:
            mend = "use a smaller model" if is_frozen else "use --lora, or a smaller model"
            raise ModelError(f"Training {name} needs {in_words(needed)}, and {in_words(free)} is free; {mend}.")

    adapter = None
    if (checkpoint := hub.locate(name, vet)).is_adapter:
        adapter = checkpoint
        adapter.parameter_count()  # refuses one whose weights are a pickle
        checkpoint = hub.locate(adapter.base_name(), vet)
    config = checkpoint.config()
    vet(checkpoint, checkpoint.parameter_count())
    module = modules.read_module(checkpoint, config, torch.float32)
    if lora or adapter:
        # An adapter finds its base by this name, from any working directory.
        is_cached = checkpoint.folder.parent.name == "snapshots" and not Path(checkpoint.name).is_dir()
        module.name_or_path = checkpoint.name if is_cached else str(checkpoint.folder.resolve())
        module = _with_adapters(module, adapter, lora or 0)
    return Start(module, (adapter if adapter and adapter.has_tokenizer else checkpoint).tokenizer(), name)


def _with_adapters(module: Any, trained: Checkpoint | None, rank: int) -> Any:
    try:
        import peft
    except ImportError as error:
        raise ModelError("LoRA needs the lora extra; run 'pip install peft'.") from error
    with modules.quietly():
        if trained:
            with trained.reading("adapter"):
                return peft.PeftModel.from_pretrained(module, str(trained.folder), is_trainable=True)
        return peft.get_peft_model(module, peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))
