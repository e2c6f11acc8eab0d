"""Compile every kernel for sm_90, with the arguments that its launch gives it. No GPU is needed."""

from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from typica.sampling.gpu import launches, programs

HOPPER = GPUTarget("cuda", 90, 32)


class Compiled:
    def __init__(self, kernel):
        self.kernel = kernel

    def __getitem__(self, grid):
        return lambda *arguments, **options: self.compile(self.kernel.warmup(*arguments, grid=grid, **options))

    def compile(self, result):
        assert result.asm["cubin"]
        print(result.name)


triton.runtime.driver.set_active(
    SimpleNamespace(get_current_target=lambda: HOPPER, get_current_device=lambda: 0, get_current_stream=lambda _: 0)
)
for name in ("survey", "settle", "write", "summarize"):
    setattr(programs, name, Compiled(getattr(programs, name)))

keys, chain = np.zeros(2, np.uint64), [("typical", 0.9)]
launches.sample(torch.zeros(2, 131_072), chain, keys)
launches.truncate(torch.zeros(2, 50_257, dtype=torch.bfloat16), chain)
launches.sample(torch.zeros(1, 2, dtype=torch.float16), [], keys)
launches.summarize(torch.zeros(2, 131_072))
