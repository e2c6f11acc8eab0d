"""A network with all that is needed to put text through it."""

from dataclasses import dataclass, field
from typing import Any

import torch

from typica.errors import ModelError
from typica.models.codec import Codec
from typica.models.network import Network
from typica.models.special import SpecialTokens

UNSTATED_WINDOW = 4096  # for models with relative positions or none, such as T5 and Mamba
_WINDOW_NAMES = ("max_position_embeddings", "max_decoder_position_embeddings", "max_seq_len", "context_length")


@dataclass(frozen=True, eq=False)
class Model:
    """What `typica.load` returns. `name`, `device`, `precision` and `window` are public."""

    name: str
    device: torch.device
    precision: str
    window: int  # the most tokens that it can see at once
    network: Network = field(repr=False)
    codec: Codec = field(repr=False)
    special: SpecialTokens = field(repr=False)
    own_strategy: str = field(
        default="greedy", repr=False
    )  # the checkpoint's preference, which is never applied unasked
    card: dict[str, Any] = field(default_factory=dict, repr=False)  # of a model that Typica trained
    prefixes: dict[str, str] = field(default_factory=dict, repr=False)  # by which T5 knows each pair of languages


def window_of(config: Any) -> int:
    windows = (getattr(config.get_text_config(decoder=True), key, None) for key in _WINDOW_NAMES)
    return next((size for size in windows if isinstance(size, int) and size > 0), UNSTATED_WINDOW)


def is_infiller(model: Model) -> bool:
    return model.card.get("kind") == "infiller"


def require_model(model: object, call: str) -> Model:
    if not isinstance(model, Model):
        given = repr(model) if isinstance(model, str) else f"a {type(model).__name__}"
        raise ModelError(f"{call} takes a model from typica.load, not {given}; pass it through typica.load first.")
    return model
