"""Whether the CUDA paths are on, and copies between the host and a GPU that don't stall it."""

import os

import torch
from torch import Tensor

SWITCH = "TYPICA_GPU_KERNELS"


def is_opted_in(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get(SWITCH) == "1"


def sent(values: Tensor, device: torch.device) -> Tensor:
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values.to(device)


class Fetch:
    """Tensors on their way to the host. Waiting for them doesn't wait for the work that was queued later."""

    def __init__(self, *tensors: Tensor) -> None:
        is_cuda, device = tensors[0].is_cuda, tensors[0].device
        self.copies = [tensor.to("cpu", non_blocking=is_cuda) for tensor in tensors]
        self.event = torch.cuda.current_stream(device).record_event() if is_cuda else None

    def result(self) -> list[Tensor]:
        if self.event is not None:
            self.event.synchronize()
        return self.copies
