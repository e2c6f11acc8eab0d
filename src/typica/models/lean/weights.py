"""Read a checkpoint's tensors one at a time, and pack them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from typica.errors import ModelError
from typica.models.lean.arrays import Floats, aligned
from typica.models.lean.forward import Head
from typica.models.lean.linear import Linear, empty_linear, pack
from typica.models.lean.rowwise import Norm

Tensors = Mapping[str, Callable[[], Tensor]]


class Packer:
    """Names may hold `{}` for the layer's number. Every shape is checked, since the kernels check no bounds."""

    def __init__(self, tensors: Tensors, precision: str) -> None:
        # Checkpoints are saved with and without the name of the base model in front.
        self.tensors = {
            name.removeprefix("transformer.").removeprefix("model."): read for name, read in tensors.items()
        }
        self.dtype: Any = np.int16 if precision == "bfloat16" else np.float32

    def tensor(self, name: str, *shape: int) -> Tensor:
        if name not in self.tensors:
            raise ModelError(f"The model's weights lack {name}; save or download it again.")
        tensor = self.tensors[name]().detach().cpu()
        if tensor.shape != shape:
            raise ModelError(
                f"The model's {name} has the shape {list(tensor.shape)}, but its config.json implies {list(shape)}; "
                "use the two from one checkpoint."
            )
        return tensor

    def table(self, name: str, *shape: int) -> Floats:
        return self.tensor(name, *shape).float().numpy().copy()

    def norm(self, names: list[str], layers: int, width: int, *, centres: bool, epsilon: float) -> Norm:
        modules = [name.format(layer) for layer in range(layers) for name in names]
        norm = Norm(aligned(len(modules), width), aligned(len(modules), width, zeroed=True), centres, float(epsilon))
        for row, module in enumerate(modules):
            norm.gains[row] = self.table(f"{module}.weight", width)
            norm.biases[row] = self._bias(module, width)
        return norm

    def linear(self, parts: dict[str, int], layers: int, inputs: int, *, transposed: bool = False) -> Linear:
        """The modules in `parts`, each with so many outputs, side by side."""
        linear = empty_linear(layers, sum(parts.values()), inputs, self.dtype)
        for layer in range(layers):
            modules = {name.format(layer): outputs for name, outputs in parts.items()}
            weights = [
                self.tensor(f"{name}.weight", inputs, outputs).T
                if transposed
                else self.tensor(f"{name}.weight", outputs, inputs)
                for name, outputs in modules.items()
            ]
            pack(linear, layer, weights[0] if len(weights) == 1 else torch.cat(weights))
            linear.biases[layer] = np.concatenate([self._bias(*module) for module in modules.items()])
        return linear

    def vocabulary(self, embedding: str, vocab: int, width: int, *, tied: bool) -> tuple[Head, Head]:
        """The input and output matrices, as one object if they are equal."""
        inputs = self.tensor(f"{embedding}.weight", vocab, width)
        outputs = (
            inputs if tied and "lm_head.weight" not in self.tensors else self.tensor("lm_head.weight", vocab, width)
        )
        head = self._centred(outputs)
        return (head if torch.equal(inputs, outputs) else self._centred(inputs)), head

    def _centred(self, weight: Tensor) -> Head:
        rounds = self.dtype == np.int16 and weight.dtype != torch.bfloat16
        mean = weight.mean(0, dtype=torch.float32) if rounds else torch.zeros(weight.shape[1], dtype=torch.float32)
        centred = empty_linear(1, len(weight), weight.shape[1], self.dtype)
        pack(centred, 0, weight, less=mean if rounds else None)
        return Head(centred, mean.numpy())

    def _bias(self, module: str, width: int) -> Floats:
        name = f"{module}.bias"
        return self.table(name, width) if name in self.tensors else np.zeros(width, np.float32)
