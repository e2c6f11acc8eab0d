import json
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import toys
import typica
from typica import TypicaError
from typica.cli import main
from typica.engines.exporting import runs_in
from typica.engines.huggingface import own_strategy

STEPS = [
    "temperature:0.6", "temperature:1.7", "temperature:1", "top-k:30", "top-p:0.8", "min-p:0.2", "typical:0.7",
    "epsilon:0.004", "eta:0.5", "repetition-penalty:1.5", "no-repeat-ngram:2", "pure",
]  # fmt: skip
strategies = st.builds(
    lambda steps, last: "+".join(steps + last),
    st.lists(st.sampled_from(STEPS), min_size=1, max_size=3),
    st.sampled_from([[], [], ["greedy"]]),
)
PROMPT = torch.tensor([[5, 6, 7, 5, 6, 9, 5]])


@pytest.fixture(scope="module")
def opinionated():
    """A checkpoint whose own preferences must not show through."""
    module = toys.tiny("gpt2")
    preferences = {"temperature": 0.3, "top_k": 3, "top_p": 0.5, "min_p": 0.4, "typical_p": 0.3, "num_beams": 2}
    preferences |= {"top_h": 0.3, "min_new_tokens": 1, "encoder_repetition_penalty": 2.0}
    preferences |= {"encoder_no_repeat_ngram_size": 1}
    module.generation_config.update(
        do_sample=True, repetition_penalty=3.0, no_repeat_ngram_size=1, min_length=9, **preferences
    )
    return module


@given(strategies.filter(lambda strategy: runs_in(strategy, "transformers")))
def test_transformers_draws_from_the_same_distribution(opinionated, strategy):
    options = {"max_new_tokens": 1, "output_scores": True, "output_logits": True, "return_dict_in_generate": True}
    made = opinionated.generate(PROMPT, **options, **typica.export(strategy, "transformers"))
    expected = typica.truncate(made.logits[0], strategy, history=PROMPT).softmax(-1)
    if strategy.endswith("greedy"):
        assert made.sequences[0, -1] == expected.argmax()
    else:
        torch.testing.assert_close(made.scores[0].softmax(-1), expected)


@pytest.mark.parametrize("strategy", ["beam:3", "beam:1", "no-repeat-ngram:2+beam:4,length-penalty=0"])
def test_transformers_finds_the_same_beam(opinionated, strategy):
    model = typica.load(opinionated, tokenizer=toys.byte_tokenizer(), precision="float32")
    ids = torch.tensor([model.codec.tokenizer.encode("Hello")])
    made = opinionated.generate(ids, max_new_tokens=10, **typica.export(strategy, "transformers"))
    assert made[0, 5:].tolist() == typica.generate(model, "Hello", strategy, max_new_tokens=10)[0].token_ids


@given(strategies.filter(lambda strategy: runs_in(strategy, "vllm")))
def test_vllms_order_gives_the_same_distribution(strategy):
    settings, logits = typica.export(strategy, "vllm"), torch.randn(4, 99, generator=torch.Generator().manual_seed(0))
    order = ["repetition_penalty", "temperature", "min_p", "top_k", "top_p"]
    theirs = "+".join(f"{name.replace('_', '-')}:{settings[name]}" for name in order if settings[name] != -1)
    first, second = (
        typica.truncate(logits, own, history=PROMPT.expand(4, -1)).softmax(-1) for own in (strategy, theirs)
    )
    torch.testing.assert_close(first, second)


def test_llama_cpp_keeps_the_order_written():
    first, second = (
        typica.export(own, "llama.cpp") for own in ("temperature:0.5+top-p:0.8", "top-p:0.8+temperature:0.5")
    )
    assert first["samplers"] == second["samplers"][::-1] == ["temperature", "top_p"]
    assert (first["top_k"], first["min_p"]) == (0, 0)


@pytest.mark.parametrize(
    ("strategy", "engine", "reason"),
    [
        ("top-p:0.8+temperature:0.5", "transformers", "always applies temperature before top-p"),
        ("top-p:0.8+temperature:0.5", "vllm", "always applies temperature before top-p"),
        ("typical:0.9", "vllm", "vllm has no typical"),
        ("eta:0.001", "llama.cpp", "has no eta"),
        ("top-p:0.9+top-p:0.8", "llama.cpp", "only once"),
        ("top-k:5+mirostat:5", "llama.cpp", "in place of all other steps"),
        ("typical:0.2+greedy", "transformers", "before greedy"),
        ("temperature:0.5+beam:4", "transformers", "before a beam"),
        ("stochastic-beam:4", "transformers", "has no stochastic-beam"),
        ("temperature:0.001", "vllm", "raises any temperature"),
        ("pure", "ollama", "must be one of"),
    ],
)
def test_what_an_engine_cannot_express_is_refused(strategy, engine, reason):
    with pytest.raises(TypicaError, match=reason):
        typica.export(strategy, engine)


@pytest.mark.parametrize(
    ("config", "strategy"),
    [
        ({}, "greedy"),
        ({"temperature": 0.6}, "greedy"),
        ({"do_sample": True, "temperature": 0.6, "top_p": 0.9}, "temperature:0.6+top-k:50+top-p:0.9"),
        ({"do_sample": True, "top_k": 0}, "pure"),
        (
            {"num_beams": 4, "length_penalty": 2.0, "no_repeat_ngram_size": 3},
            "no-repeat-ngram:3+beam:4,length-penalty=2.0",
        ),
    ],
)
def test_a_checkpoints_own_strategy(config, strategy):
    assert own_strategy(SimpleNamespace(**config)) == strategy


def test_the_command(capsys):
    assert main.run(["export", "top-k:40", "--engine", "vLLM"]) == 0
    assert json.loads(capsys.readouterr().out) == typica.export("top-k:40", "vllm")
