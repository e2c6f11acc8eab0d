"""bfloat16 for any transformers model: its large linear layers are halved, and all else stays float32.

On a CPU their weights are prepacked for oneDNN. Those operators are private to PyTorch and appear only here.
"""

from functools import cache, cached_property

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

_FEWEST_WEIGHTS = 2**16  # smaller layers, such as routers and adapters, gain nothing


@cache
def _can_prepack() -> bool:
    try:
        ones = torch.ones(2, 2, dtype=torch.bfloat16)
        _packed_product(ones, _prepack(ones))
    except (AttributeError, RuntimeError):
        return False
    return True


def _prepack(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, 32)
    return packed


def _packed_product(inputs: Tensor, packed: Tensor) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], "")
    return product


class HalvedLinear(nn.Module):
    """An output head is stored less its mean row, whose share is added in float32: logits can lie far from zero."""

    def __init__(self, layer: nn.Linear | Conv1D, device: torch.device, *, is_head: bool) -> None:
        super().__init__()
        self.transposed = isinstance(layer, Conv1D)
        weight = (layer.weight.T if self.transposed else layer.weight).detach().to(device)
        self.out_features, self.in_features = weight.shape
        self.bias = None if layer.bias is None else layer.bias.detach().to(device, torch.float32)
        self.mean = weight.mean(0, dtype=torch.float32) if is_head else None
        halved = (weight if self.mean is None else weight - self.mean).bfloat16().contiguous()
        self.halved = _prepack(halved) if halved.is_cpu and _can_prepack() else halved

    @cached_property
    def weight(self) -> Tensor:
        """For the few models that read a layer's weight without calling it."""
        weight = self.halved.to_dense().float() + (0 if self.mean is None else self.mean)
        return weight.T if self.transposed else weight

    def forward(self, inputs: Tensor) -> Tensor:
        product = _packed_product if self.halved.is_mkldnn else nn.functional.linear
        outputs = product(inputs.bfloat16(), self.halved).float()
        if self.mean is not None:
            outputs += (inputs.float() @ self.mean)[..., None]
        return outputs if self.bias is None else outputs.add_(self.bias)


def halve(model: PreTrainedModel, device: torch.device) -> None:
    """Replace the model's large linear layers, in place."""
    head = model.get_output_embeddings()
    for name in [name for name, module in model.named_modules() if type(module) in (nn.Linear, Conv1D)]:
        layer = model.get_submodule(name)
        assert isinstance(layer, nn.Linear | Conv1D)
        if layer.weight.numel() >= _FEWEST_WEIGHTS and not (layer._forward_hooks or layer._forward_pre_hooks):
            model.set_submodule(name, HalvedLinear(layer, device, is_head=layer is head))
