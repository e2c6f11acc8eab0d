"""Real models, beside transformers."""

import pytest
import torch
import transformers

import toys
import typica

pytestmark = pytest.mark.checkpoint

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"
T5, BART = "google-t5/t5-small", "facebook/bart-large-cnn"
NEWS = (
    "The town's only bridge closed on Monday after engineers found a crack in its western pier. Repairs will take "
    "six weeks, the mayor said, and a free ferry will cross the river every half hour until they are done."
)


@pytest.mark.parametrize(("name", "prompt"), [(GPT2, NEWS), (SMOL, NEWS), (T5, f"summarize: {NEWS}"), (BART, NEWS)])
def test_greedy_text_scores_and_fidelity(real, name, prompt):
    model = real(name)
    auto = transformers.AutoModelForSeq2SeqLM if model.codec.has_encoder else transformers.AutoModelForCausalLM
    module = auto.from_pretrained(name, dtype=torch.float32)
    inputs = model.codec.tokenizer(prompt, return_tensors="pt")
    plain = {"do_sample": False, "num_beams": 1, "min_length": 0, "no_repeat_ngram_size": 0}
    context = model.codec.context(prompt, chat=False)
    expected = module.generate(**inputs, **plain, max_new_tokens=24)[0, len(context.tokens) :]

    (result,) = typica.generate(model, prompt, "greedy", max_new_tokens=24)
    assert result.token_ids == expected.tolist()
    logits = toys.reference_logits(module, context, result.token_ids[:-1])
    surprisals = torch.nn.functional.cross_entropy(logits, expected, reduction="none")
    assert result.surprisals == pytest.approx(surprisals.tolist(), abs=2e-3)

    whole = context._replace(tokens=context.tokens + result.token_ids[:-1])
    (halved,) = real(name, "bfloat16").network.read([whole], [len(logits)])
    assert toys.mean_divergence(logits, halved.logits) < 0.002


def test_an_encoder_decoder_keeps_its_spaces_and_ends(real):
    prompt = "translate English to German: The house is small."
    (result,) = typica.generate(real(T5), prompt, "greedy", heal=True)
    assert (result.text, result.finish_reason) == ("Das Haus ist klein.", "end")
    assert "".join(typica.stream(real(T5), prompt, "greedy")) == result.text
    assert typica.score(real(T5), result.text, prompts=prompt)[0].surprisals == pytest.approx(
        result.surprisals, abs=1e-3
    )


@pytest.mark.parametrize("name", [GPT2, SMOL])
def test_healed_prompts_read_on(real, name):
    spaced, cut = typica.generate(real(name), ["She saw a ", "Seven, eight, ni"], "greedy", max_new_tokens=4, heal=True)
    assert spaced.text.split(" ")[0].isalpha()
    assert cut.text.startswith("ne")


def test_a_chat_model_answers_and_stops(real):
    model = real("HuggingFaceTB/SmolLM2-135M-Instruct", "auto")
    (result,) = typica.generate(model, "What is the capital of France?", "greedy", chat=True)
    assert "Paris" in result.text
    assert result.finish_reason == "end"
    (scored,) = typica.score(model, result.text, prompts="What is the capital of France?", chat=True)
    assert scored.surprisals == pytest.approx(result.surprisals[:-1], abs=1e-3)


def test_human_text_is_near_its_entropy(real, records):
    texts = [record["text"] for record in records("webtext/test.jsonl")[:8]]
    scored = typica.score(real(GPT2, "auto"), texts)
    deviations = [s - h for text in scored for s, h in zip(text.surprisals, text.entropies, strict=True)]
    assert -0.4 < sum(deviations) / len(deviations) < 0.1


@pytest.mark.parametrize(
    ("name", "file", "template"),
    [(GPT2, "webtext/test.jsonl", "{text:.150}"), (T5, "cnn_dailymail/test.jsonl", "summarize: {prompt:.400}")],
)
def test_beam_search_equals_transformers_on_real_prompts(real, records, name, file, template):
    model, prompts = real(name), [template.format(**record) for record in records(file)[:20]]
    auto = transformers.AutoModelForSeq2SeqLM if model.codec.has_encoder else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="right" if name == T5 else "left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    expected = auto.from_pretrained(name).generate(**inputs, num_beams=4, early_stopping=False, max_new_tokens=24)
    expected = expected[:, 1 if name == T5 else inputs["input_ids"].shape[1] :].tolist()
    for result, tokens in zip(typica.generate(model, prompts, "beam:4", max_new_tokens=24), expected, strict=True):
        assert result.token_ids == tokens[: len(result.token_ids)]
