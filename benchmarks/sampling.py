"""One step of sampling, beside transformers' warpers and a bare softmax."""

from functools import partial

import torch

import typica
from benchmarks import peers
from benchmarks.setting import GPT2, Setting
from benchmarks.timing import heading, race, row
from typica.models.network import Context

LARGE_VOCABULARY = 151_936


def run(setting: Setting) -> None:
    model = typica.load(GPT2, device="cpu", precision="float32")
    contexts = [Context(ids, []) for ids in setting.passages(model.codec.tokenizer, 32, 32)]
    real = model.network.start(contexts, rows=32, steps=0).logits.clone()
    heading(
        "Sampling: microseconds a call",
        "Logits", "Strategy", "softmax", "sample", "transformers", "Faster", "Softmaxes",
        "truncate", "transformers", "Faster",
    )  # fmt: skip
    for logits in (real, _widened(real), real[:1], _widened(real)[:1]):
        for strategy, warper in peers.WARPERS.items():
            contenders = {
                "softmax": partial(torch.softmax, logits, -1),
                "sample": partial(typica.sample, logits, strategy),
                "their sample": partial(peers.transformers_draw, warper, logits),
                "truncate": partial(typica.truncate, logits, strategy),
                "their truncate": partial(warper, None, logits),
            }
            race(contenders, 1)
            softmax, sample, their_sample, truncate, their_truncate = (
                1e6 * seconds for seconds in race(contenders, 3 * setting.rounds, at_least=0.1).values()
            )
            row(
                "{} × {:,}".format(*logits.shape), f"`{strategy}`", f"{softmax:,.0f}",
                f"{sample:,.0f}", f"{their_sample:,.0f}", f"{their_sample / sample:.0f}×", f"{sample / softmax:.1f}",
                f"{truncate:,.0f}", f"{their_truncate:,.0f}", f"{their_truncate / truncate:.0f}×",
            )  # fmt: skip


def _widened(logits: torch.Tensor) -> torch.Tensor:
    """Real rows in a larger vocabulary: copies of each row, a little less likely and without ties, fill it."""
    generator = torch.Generator().manual_seed(0)
    picks = torch.randint(logits.shape[1], (LARGE_VOCABULARY - logits.shape[1],), generator=generator)
    extra = logits[:, picks] - 2 - torch.rand(len(logits), len(picks), generator=generator)
    return torch.cat([logits, extra], 1)
