"""Beam search, with every engine held to the same number of new tokens."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import transformers

import typica
from benchmarks import peers
from benchmarks.memory import peak_megabytes
from benchmarks.setting import GPT2, OTHER_PRECISION, Setting
from benchmarks.timing import finalists, heading, race, row, skip

BART = "facebook/bart-large-cnn"
NEW_TOKENS, PROMPTS = 64, 2
WORDS = "river lantern wolf bread winter key garden storm horse letter bridge candle forest coin window song".split()  # noqa: SIM905
Engine = Callable[[list[str], int], object]  # prompts and the number of new tokens


class Task(NamedTuple):
    model: str
    width: int
    prompts: list[str]


def run(setting: Setting) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    tasks = [Task(GPT2, 16, tokenizer.batch_decode(setting.passages(tokenizer, PROMPTS, 128)))]
    if setting.article_file:
        articles = [json.loads(line)["prompt"] for line in setting.article_file.read_bytes().splitlines()[:50]]
        tasks.append(Task(BART, 4, [text for text in articles if len(tokenizer.encode(text)) < 1000][:PROMPTS]))
    else:
        skip(BART, "pass --articles")
    for task in tasks:
        lengths = " and ".join(str(len(tokenizer.encode(prompt))) for prompt in task.prompts)
        title = f"beam:{task.width} with {task.model}: prompts of {lengths} tokens, {NEW_TOKENS} new"
        engines = {"Typica auto": _typica(task), "transformers float32": _transformers(task)}
        engines |= {f"Typica {OTHER_PRECISION}": _typica(task, OTHER_PRECISION), **_ctranslate2(task)}
        labels = finalists({label: partial(run, task.prompts[:1], 4) for label, run in engines.items()}, "CTranslate2")
        timed = race({label: partial(engines[label], task.prompts, NEW_TOKENS) for label in labels}, setting.rounds)
        del engines
        heading(title, "Engine", "Seconds a prompt", "Typica auto is", "Peak MB")
        for (label, seconds), make in zip(timed.items(), (_typica, _transformers, None, None), strict=False):
            peak = peak_megabytes(_once, make, task) if make else ""
            row(label, f"{seconds / len(task.prompts):.2f}", f"{seconds / timed['Typica auto']:.2f}×", peak)
    _constraints(tasks[0], setting.rounds)


def _once(make: Callable[[Task], Engine], task: Task) -> None:
    make(task)(task.prompts[:1], NEW_TOKENS)


def _typica(task: Task, precision: str = "auto") -> Engine:
    model = typica.load(task.model, device="cpu", precision=precision)
    generate = partial(typica.generate, model, strategy=f"beam:{task.width}")
    return lambda prompts, tokens: [generate(text, max_new_tokens=tokens, min_new_tokens=tokens) for text in prompts]


def _transformers(task: Task) -> Engine:
    encode = transformers.AutoTokenizer.from_pretrained(task.model).encode
    plain = {"num_beams": task.width, "no_repeat_ngram_size": 0, "length_penalty": 1.0, "early_stopping": False}
    generate = partial(peers.transformers_generate, peers.transformers_model(task.model, "float32"), **plain)
    return lambda prompts, tokens: [generate([encode(text)], tokens) for text in prompts]


def _ctranslate2(task: Task) -> dict[str, Engine]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(task.model)

    def search(engine: object, prompts: list[str], tokens: int) -> None:
        for prompt in prompts:
            pieces = [tokenizer.convert_ids_to_tokens(tokenizer.encode(prompt))]
            if task.model == BART:
                engine.translate_batch(
                    pieces, beam_size=task.width, max_decoding_length=tokens, min_decoding_length=tokens
                )
            else:
                lengths = {"max_length": tokens, "min_length": tokens, "include_prompt_in_result": False}
                engine.generate_batch(pieces, beam_size=task.width, **lengths)

    return {label: partial(search, engine) for label, engine in peers.ctranslate2_engines(task.model).items()}


def _constraints(task: Task, rounds: int) -> None:
    generate = partial(typica.generate, typica.load(task.model, device="cpu"), task.prompts[0], "beam:16")
    lengths = {"max_new_tokens": NEW_TOKENS, "min_new_tokens": NEW_TOKENS}
    contenders = {str(count): partial(generate, include=WORDS[:count], **lengths) for count in (0, 1, 4, 16)}
    race(contenders, 1)
    heading(f"beam:16 with {task.model} and words to include", "Words", "Seconds")
    for count, seconds in race(contenders, rounds).items():
        row(count, f"{seconds:.2f}")
