"""Which device and precision to use, and how much memory there is."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from typica.compiled.jit import HAS_BFLOAT16
from typica.errors import InputError, first_line

PRECISIONS = ("auto", "float32", "bfloat16")
_CONTAINER = Path("/sys/fs/cgroup")


def choose_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # each backend has its own way to be absent
        cause = first_line(error).partition(". ")[0]
        raise InputError(f"The device {str(device)!r} can't be used ({cause}); try 'auto' or 'cpu'.") from error
    return torch.device(device)


def choose_precision(precision: str, device: torch.device) -> str:
    if precision not in PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
    if precision != "auto":
        return precision
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "bfloat16" if device.type == "cpu" and HAS_BFLOAT16 else "float32"


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # not in a container, or in one whose limit is "max"
        free = min(free, int((_CONTAINER / "memory.max").read_text()) - psutil.Process().memory_info().rss)
    return max(free, 0)


def in_words(size: float) -> str:
    """A number of bytes, as people say it."""
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
