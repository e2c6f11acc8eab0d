"""How far each fast path lies from transformers in float32."""

import torch

import typica
from benchmarks import peers
from benchmarks.setting import GPT2, Setting
from benchmarks.timing import heading, row
from typica.defaults import DEFAULT_MODEL
from typica.models.network import Context

TEXTS, TOKENS = 16, 128


@torch.inference_mode()
def run(setting: Setting) -> None:
    heading(
        f"Fidelity: mean KL from float32 in nats, over {TEXTS * TOKENS:,} positions",
        "Model", "Typica bfloat16", "transformers bfloat16",
    )  # fmt: skip
    for name in dict.fromkeys([*setting.models, DEFAULT_MODEL]):
        ours, exact = typica.load(name, device="cpu", precision="bfloat16"), peers.transformers_model(name, "float32")
        theirs = peers.transformers_model(name, "bfloat16") if name == GPT2 else None  # whose logits lie far out
        totals = torch.zeros(2 if theirs else 1)
        for ids in setting.passages(ours.codec.tokenizer, TEXTS, TOKENS):
            truth = exact(torch.tensor([ids])).logits[0].double().log_softmax(-1)
            (reading,) = ours.network.read([Context(ids, [])], [TOKENS])
            estimates = [reading.logits, *(theirs(torch.tensor([ids])).logits if theirs else ())]
            for column, logits in enumerate(estimates):
                totals[column] += (truth.exp() * (truth - logits.double().log_softmax(-1))).sum()
        row(name, *(f"{total / (TEXTS * TOKENS):.5f}" for total in totals))
