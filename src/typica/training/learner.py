"""A recipe's model with its optimizer, on one process or several."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, nn

from typica.errors import InputError, ModelError
from typica.models.hardware import choose_device, choose_precision
from typica.sampling.noise import key_of
from typica.training.plan import Plan
from typica.training.recipe import Example, Loss, Recipe

_CPU_TOKENS, _ACCELERATOR_TOKENS = 1200, 4096  # in one pass; a larger batch takes several
_LARGEST_GRADIENT = 1.0


class _Objective(nn.Module):
    """Gradients are shared between processes only if the whole loss is one module's forward pass."""

    def __init__(self, recipe: Recipe, precision: str) -> None:
        super().__init__()
        self.model, self.recipe, self.halves = recipe.module, recipe, precision == "bfloat16"

    def forward(self, examples: Sequence[Example], step: int | None) -> Loss:
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.halves):
            return self.recipe.loss(examples, step)


def join_processes(device: str) -> Any:
    """An `accelerate.Accelerator`, which finds the other processes where a launcher started some."""
    try:
        from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
    except ImportError as error:
        raise ModelError("Training needs the train extra; run 'pip install accelerate'.") from error
    place = choose_device(device)
    if place.index is not None and place.type != "cpu":
        torch.accelerator.set_device_index(place.index)
    sharing = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    # The others wait while the main process distils.
    waiting = InitProcessGroupKwargs(backend=None, timeout=timedelta(days=7))
    return Accelerator(cpu=place.type == "cpu", mixed_precision="no", kwargs_handlers=[sharing, waiting])


class Learner:
    def __init__(self, recipe: Recipe, plan: Plan, accelerator: Any) -> None:
        if plan.batch_size < accelerator.num_processes:
            raise InputError(f"--batch-size must be at least the number of processes, {accelerator.num_processes}.")
        self.recipe, self.plan, self.accelerator = recipe, plan, accelerator
        self.precision = _training_precision(plan.precision, accelerator.device)
        self.objective = _Objective(recipe, self.precision).to(accelerator.device)
        self.shared = accelerator.prepare(self.objective)
        self.weights: dict[str, Tensor] = {
            name: weight for name, weight in recipe.module.named_parameters() if weight.requires_grad
        }
        # Adam's steps have one size, which would leave weights as large as T5's embeddings where they are.
        groups = [{"params": [weight], "gain": max(_magnitude(weight), 1)} for weight in self.weights.values()]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)

    def learn(self, step: int, rate: float) -> float | None:
        """Take one step, and give the batch's surprisal a token, if it has one."""
        plan, accelerator = self.plan, self.accelerator
        examples = self.recipe.batch(step, plan.batch_size, plan.seed)
        tokens, parts = _target_tokens(examples), list(self._own_parts(examples))
        # Dropout guards against seeing the data again, and halves a CPU's speed: it waits for the second pass.
        self.objective.train(step * plan.batch_size >= self.recipe.size)
        torch.manual_seed(key_of(plan.seed, step, accelerator.process_index))
        surprisals = []
        for part in parts:
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self.shared):
                loss = self.shared(part, step)
                accelerator.backward(loss.objective * accelerator.num_processes / tokens)  # processes are averaged
            surprisals += [] if loss.surprisal is None else [loss.surprisal.item()]
        if not nn.utils.clip_grad_norm_(self.weights.values(), _LARGEST_GRADIENT).isfinite():
            raise InputError(f"Training diverged at step {step + 1}; start again with a lower --learning-rate.")
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["gain"]
        self.optimizer.step()
        self.optimizer.zero_grad()
        return self.summed(math.fsum(surprisals))[0] / tokens if surprisals else None

    @torch.no_grad()
    def validate(self) -> float:
        self.objective.eval()
        torch.manual_seed(self.accelerator.process_index)  # a loss that draws masks draws the same each time
        examples = self.recipe.validation
        surprisal = math.fsum(self.objective(part, None).surprisal.item() for part in self._own_parts(examples))
        return self.summed(surprisal)[0] / _target_tokens(examples)

    def summed(self, *values: float) -> list[float]:
        """Over all processes, each of which must call this."""
        own = torch.tensor(values, device=self.accelerator.device)
        return list(self.accelerator.reduce(own, "sum").tolist())

    def _own_parts(self, examples: Sequence[Example]) -> Iterator[list[Example]]:
        """This process's examples, those of like size together."""
        accelerator, part = self.accelerator, list[Example]()
        room = self.recipe.room * (_CPU_TOKENS if accelerator.device.type == "cpu" else _ACCELERATOR_TOKENS)
        ordered = sorted(examples, key=lambda example: example.size)
        for example in ordered[accelerator.process_index :: accelerator.num_processes]:
            if part and (len(part) + 1) * example.size > room:
                yield part
                part = []
            part.append(example)
        if part:
            yield part


def _target_tokens(examples: Sequence[Example]) -> int:
    return sum(len(example.target) for example in examples)


def _magnitude(weight: Tensor) -> float:
    return weight.detach().square().mean().sqrt().item()


def _training_precision(asked: str, device: torch.device) -> str:
    """Some processors have instructions for bfloat16, and are still faster in float32."""
    precision = choose_precision(asked, device)
    if asked != "auto" or device.type != "cpu" or precision == "float32":
        return precision

    def seconds(dtype: torch.dtype) -> float:
        matrix, began = torch.ones(768, 768, dtype=dtype), time.perf_counter()
        matrix @ matrix
        return time.perf_counter() - began

    full, halved = (min(seconds(dtype) for _ in range(5)) for dtype in (torch.float32, torch.bfloat16))
    return "bfloat16" if full > 1.5 * halved else "float32"
