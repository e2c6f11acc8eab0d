"""Five suggestions for a gap, beside sixteen plain continuations of its left context."""

from functools import partial

import typica
from benchmarks import peers
from benchmarks.setting import Setting
from benchmarks.timing import heading, race, row
from typica.infilling.order import DEFAULT_LENGTH

GAPS, CONTEXT, SPAN, CONTINUATIONS = 2, 50, 22, 16


def run(setting: Setting) -> None:
    for name in setting.models:
        model = typica.load(name, device="cpu")
        passages = setting.passages(model.codec.tokenizer, GAPS, 2 * CONTEXT + SPAN)
        engines = {"Typica, 5 fills": partial(_infill, model)}
        for precision in ("float32", "bfloat16"):
            module = peers.transformers_model(name, precision)
            engines[f"transformers {precision}, {CONTINUATIONS} continuations"] = partial(_continue, module)
        race({label: partial(run, passages[:1]) for label, run in engines.items()}, 1)
        timed = race({label: partial(run, passages) for label, run in engines.items()}, setting.rounds)
        heading(f"{name}: {CONTEXT} tokens on each side", "Engine", "Seconds a gap", "Typica is")
        for label, seconds in timed.items():
            row(label, f"{seconds / GAPS:.1f}", f"{seconds / next(iter(timed.values())):.2f}×")


def _infill(model: typica.Model, passages: list[list[int]]) -> None:
    for ids in passages:
        typica.infill(model, model.codec.decode(ids[:CONTEXT]), model.codec.decode(ids[-CONTEXT:]), seed=0)


def _continue(module: object, passages: list[list[int]]) -> None:
    for ids in passages:
        peers.transformers_generate(module, [ids[:CONTEXT]] * CONTINUATIONS, DEFAULT_LENGTH[1], do_sample=True, top_k=0)
