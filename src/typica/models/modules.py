"""transformers models: read from a checkpoint or taken from the user, and made ready to run."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import nn
from transformers import PreTrainedModel
from transformers.models.auto import modeling_auto

from typica.errors import ModelError
from typica.models.checkpoint import Checkpoint
from typica.models.halved import halve
from typica.models.wrapped import WrappedNetwork


def writes_text(config: Any) -> bool:
    """Whether transformers has a causal or encoder-decoder language model for this configuration."""
    kind = config.model_type
    if config.is_encoder_decoder:
        return kind in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
    if kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False):
        return False
    return kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES


def read_module(checkpoint: Checkpoint, config: Any, dtype: torch.dtype | str) -> PreTrainedModel:
    auto: Any = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    with checkpoint.reading("weights"), quietly():
        module, report = auto.from_pretrained(
            checkpoint.folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise ModelError(
            f"The weights of {checkpoint.name} lack {min(report['missing_keys'])}; use a whole language model."
        )
    assert isinstance(module, PreTrainedModel)
    return module


def merge_adapter(module: PreTrainedModel, adapter: Checkpoint) -> PreTrainedModel:
    try:
        import peft
    except ImportError as error:
        raise ModelError(
            f"{adapter.name} is a LoRA adapter, which needs the lora extra; run 'pip install peft'."
        ) from error
    with adapter.reading("adapter"), quietly():
        merged: PreTrainedModel = peft.PeftModel.from_pretrained(module, str(adapter.folder)).merge_and_unload()
    return merged


def borrow(model: object) -> PreTrainedModel:
    """A copy of the user's model that shares its weights, so that nothing done to the copy reaches theirs."""
    model = getattr(model, "_orig_mod", model)  # inside torch.compile
    model = model.get_base_model() if hasattr(model, "get_base_model") else model  # inside peft
    if not isinstance(model, PreTrainedModel):
        raise ModelError(
            f"load takes a model's name, its folder or a transformers model, not a {type(model).__name__}."
        )
    if not model.can_generate() or model.main_input_name != "input_ids":
        raise ModelError(
            f"A {type(model).__name__} doesn't write text; use a causal or encoder-decoder language model."
        )
    shared: dict[int, Any] = {id(buffer): buffer for buffer in model.buffers()}
    for weight in model.parameters():
        shared[id(weight)] = nn.Parameter(weight.data, requires_grad=False) if type(weight) is nn.Parameter else weight
    borrowed = copy.deepcopy(model, shared)
    borrowed.eval()
    return borrowed


def is_stock(module: PreTrainedModel) -> bool:
    """Whether its configuration and weights say all that it computes: no hook, adapter or subclass."""
    return all(
        type(part).__module__.startswith(("transformers.", "torch.nn.modules."))
        and "forward" not in vars(part)
        and all(hook.__module__.startswith("transformers.") for hook in part._forward_hooks.values())
        and not part._forward_pre_hooks
        for part in module.modules()
    )


def wrap(module: PreTrainedModel, device: torch.device, precision: str | None) -> WrappedNetwork:
    """Run `module`, which is changed in place, in `precision`; with None, as it is."""
    if precision == "bfloat16":
        halve(module, device)
    if precision is not None:
        nn.Module.to(module, device, torch.float32)
    return WrappedNetwork(module)


@contextmanager
def quietly() -> Iterator[None]:
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "fan_in_fan_out")
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
