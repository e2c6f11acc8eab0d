"""What all translators have: one vocabulary for both languages, an encoder, and the Hugging Face layout on disk."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn

from typica.models.checkpoint import Checkpoint
from typica.models.lean.attention import HEAD_UNIT
from typica.models.lean.weights import Packer
from typica.training.recipe import Example, Loss
from typica.translation.blocks import WINDOW, Shape, Stack
from typica.translation.layout import Encoded, Layout

PAD, END, MASK = range(3)
_SMOOTHING = 0.1


class Output(nn.Module):
    """States to logits, through the embeddings. It is a module so that a faster one can take its place."""

    def forward(self, states: Tensor, embeddings: Tensor) -> Tensor:
        return nn.functional.linear(states, embeddings).float()


class Transformer(nn.Module, ABC):
    architecture: ClassVar[str]
    dropout: ClassVar[float] = 0.1

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.shared, self.output = shape, nn.Embedding(shape.vocab, shape.width), Output()
        self.encoder = Stack(shape, "all", reads_source=False)
        nn.init.normal_(self.shared.weight, std=shape.width**-0.5)

    @abstractmethod
    def loss(self, examples: Sequence[Example]) -> Loss:
        """An example's source has its end token."""

    @property
    def device(self) -> torch.device:
        return self.shared.weight.device

    def embedded(self, ids: Tensor) -> Tensor:
        result: Tensor = self.shared(ids) * self.shape.width**0.5
        return result

    def encode(self, sources: Sequence[Sequence[int]]) -> Encoded:
        ids, layout = Layout.of(sources, self.device)
        return Encoded(ids, self.encoder(self.embedded(ids), layout), layout)

    def logits(self, states: Tensor) -> Tensor:
        result: Tensor = self.output(states, self.shared.weight)
        return result

    def start_from(self, other: "Transformer") -> None:
        """Take every weight that the other has under the same name and in the same shape."""
        own = self.state_dict()
        given = {name: weight for name, weight in other.state_dict().items() if name in own}
        self.load_state_dict(
            {name: given[name] for name in given if given[name].shape == own[name].shape}, strict=False
        )

    def read_weights(self, checkpoint: Checkpoint) -> None:
        stored = Packer(checkpoint.tensors(), "float32")
        self.load_state_dict({name: stored.tensor(name, *own.shape) for name, own in self.state_dict().items()})

    def save_pretrained(self, folder: Path, **_: Any) -> None:
        vocab, width, layers, dropout = self.shape
        sizes = {"layers": layers, "attention_heads": width // HEAD_UNIT, "ffn_dim": self.shape.inner}
        tokens = {"pad_token_id": PAD, "bos_token_id": END, "eos_token_id": END, "decoder_start_token_id": END}
        transformers.AutoConfig.for_model(
            "bart", architectures=[self.architecture], vocab_size=vocab, d_model=width, max_position_embeddings=WINDOW,
            dropout=dropout, scale_embedding=True, forced_eos_token_id=None, **tokens,
            **{f"{side}_{part}": size for side in ("encoder", "decoder") for part, size in sizes.items()},
        ).save_pretrained(folder)  # fmt: skip
        weights = {f"model.{name}": weight.cpu() for name, weight in self.state_dict().items()}
        save_file(
            weights | {"final_logits_bias": torch.zeros(1, vocab)}, folder / "model.safetensors", {"format": "pt"}
        )


def shape_of(config: Any) -> Shape:
    return Shape(config.vocab_size, config.d_model, config.decoder_layers)


class _Smoothed(torch.autograd.Function):
    """Autograd's own would make four tensors of the logits' size, which are the largest of a step."""

    @staticmethod
    def forward(context: Any, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = logits.log_softmax(1)
        surprisal = -log_probs.gather(1, targets[:, None]).sum()
        context.save_for_backward(log_probs, targets)
        context.mark_non_differentiable(surprisal)
        return (1 - _SMOOTHING) * surprisal - _SMOOTHING * log_probs.mean(1).sum(), surprisal

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor, None]:
        log_probs, targets = context.saved_tensors
        gradient = log_probs.exp().sub_(_SMOOTHING / log_probs.shape[1])
        gradient[torch.arange(len(targets)), targets] -= 1 - _SMOOTHING
        return gradient.mul_(scale), None


def token_loss(logits: Tensor, targets: Tensor) -> Loss:
    """With label smoothing in the objective."""
    return Loss(*_Smoothed.apply(logits, targets))  # type: ignore[no-untyped-call]
