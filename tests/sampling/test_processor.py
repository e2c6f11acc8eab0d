import math

import pytest
import torch

import toys
import typica
from typica import TypicaError

ZIPF = -1.1 * torch.arange(1, 5001.0).log()


def run_mirostat(processor, logits, steps):
    """Each row's surprise in bits under the kept set: [rows, steps]."""
    ids, surprises = torch.zeros(len(logits), 1, dtype=torch.long), []
    for step in range(steps):
        shaped = processor(ids, logits)
        tokens = typica.sample(shaped, "pure", seed=0, step=step)[:, None]
        surprises.append(-shaped.log_softmax(-1).gather(1, tokens) / math.log(2))
        ids = torch.cat([ids, tokens], 1)
    return torch.cat(surprises, 1)


@pytest.mark.parametrize("target", [3, 5])
def test_mirostat_steers_each_row_to_its_target(target):
    rows = torch.stack([ZIPF, 0.8 * ZIPF])
    surprises = run_mirostat(typica.LogitsProcessor(f"mirostat:{target}"), rows, 500)
    assert surprises.mean(1).tolist() == pytest.approx([target] * 2, abs=0.15)
    assert torch.equal(run_mirostat(typica.LogitsProcessor(f"mirostat:{target}"), rows[:1], 500), surprises[:1])


def test_mirostat_follows_its_definition():
    processor, logits = typica.LogitsProcessor("mirostat:1.1,rate=1"), torch.tensor([[0.5, 0.25, 0.125, 0.125]]).log()
    assert processor(torch.tensor([[0]]), logits).isfinite().sum() == 2  # the limit is 2.2 bits
    assert processor(torch.tensor([[0, 1]]), logits).isfinite().sum() == 1  # 2.2 - (1.58 - 1.1)
    assert processor(torch.tensor([[0, 1, 0]]), logits).isfinite().sum() == 2  # 2.8
    assert processor(torch.tensor([[0, 1, 0, 0]]), logits).isfinite().sum() == 4  # 3.3


def test_a_new_generation_starts_afresh():
    processor = typica.LogitsProcessor("mirostat:3")
    assert torch.equal(run_mirostat(processor, ZIPF[None], 40), run_mirostat(processor, ZIPF[None], 40))


def test_penalties_skip_padding_that_equals_the_end_token():
    ids, mask = torch.tensor([[0, 0, 1, 2], [0, 1, 1, 2]]), torch.tensor([[0, 0, 1], [1, 1, 1]])
    shaped = typica.LogitsProcessor("repetition-penalty:2", mask)(ids.repeat_interleave(2, 0), torch.ones(4, 4))
    assert shaped.tolist() == [[1, 0.5, 0.5, 1]] * 2 + [[0.5, 0.5, 0.5, 1]] * 2
    with pytest.raises(TypicaError, match="doesn't fit"):
        typica.LogitsProcessor("repetition-penalty:2", mask)(ids[:1], torch.ones(1, 4))


def test_inside_transformers_generate():
    module, ids = toys.tiny("gpt2"), torch.tensor([[5, 6, 7], [8, 9, 10]])

    def run(**options):
        torch.manual_seed(0)
        return module.generate(ids, attention_mask=ids > 0, do_sample=True, top_k=0, max_new_tokens=20, **options)

    assert torch.equal(run(logits_processor=[typica.LogitsProcessor("typical:0.5")]), run(typical_p=0.5))
