"""How many passages a budget pays for."""

import logging
import time

from typica.decoding.generation import warm_up
from typica.evaluation.contenders import strategy_rows
from typica.evaluation.crew import Alone
from typica.evaluation.setup import Setup
from typica.evaluation.work import Work, round_size

FEWEST, MOST = 16, 2048
_SPARE = 0.9  # of the budget; the rest is for loading and the report
_OVERRUN = 1.5  # times the budget, from which it is told


def seconds_a_text(setup: Setup) -> float:
    """Time whole texts, written and scored, in half a batch, as the search's batches are on average.

    A few tokens would not do: later ones cost more, and a library's first calls outweigh them.
    """
    passages = setup.draw(round_size(setup.models.writer) // 2, half=0).passages
    work = Work(setup, passages, None, Alone())
    warm_up(setup.models.writer)
    began = time.perf_counter()
    work.complete(dict.fromkeys(strategy_rows(["top-p:0.95"]), range(len(passages))), lambda *_: None)
    return (time.perf_counter() - began) / len(passages)


def passages_within(budget: float, seconds_a_passage: float) -> int:
    if (times := FEWEST * seconds_a_passage / budget) >= _OVERRUN:
        logging.getLogger("typica").warning(
            "The smallest search, on %d passages, takes about %.0f times the budget here; "
            "fewer new tokens or families would shorten it.", FEWEST, times,
        )  # fmt: skip
    return min(max(int(_SPARE * budget / seconds_a_passage) // 8 * 8, FEWEST), MOST)
