"""How many passages a budget pays for."""

import time

from typica.decoding.generation import generate
from typica.evaluation.setup import Setup

FEWEST, MOST = 16, 2048
_TIMED_PROMPTS, _TIMED_TOKENS = 16, 8
_SPARE = 0.85  # of the budget; the rest is for longer contexts, scoring and the report


def seconds_a_text(setup: Setup) -> float:
    model, task = setup.models.writer, setup.task
    passages = setup.draw(_TIMED_PROMPTS, half=0).passages
    prompts = [passage.prompt for passage in passages]

    def timed(count: int, tokens: int) -> float:
        began = time.perf_counter()
        generate(
            model, prompts[:count], "top-p:0.9", max_new_tokens=tokens, min_new_tokens=tokens, seed=0, chat=task.chat
        )
        return (time.perf_counter() - began) / count

    timed(1, 2)  # the kernels compile or load
    tokens = min(_TIMED_TOKENS, task.new_tokens)
    reading, longer = timed(len(prompts), 1), timed(len(prompts), 1 + tokens)
    usual = max(len(task.tokenised(model, passage.prompt, passage.human)[1]) for passage in passages)
    return reading + max(longer - reading, 0) / tokens * usual


def passages_within(budget: float, seconds_a_passage: float) -> int:
    return min(max(int(_SPARE * budget / seconds_a_passage) // 8 * 8, FEWEST), MOST)
