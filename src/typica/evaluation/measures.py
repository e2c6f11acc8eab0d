"""The columns of a comparison: each metric, how it is shown, and what counts as close."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from typica.corpus.chat import Messages
from typica.evaluation.folder import Scores, Written
from typica.metrics.bleu import self_bleu_of
from typica.metrics.frequency import COMMONEST, distinct_of, zipf_of
from typica.metrics.mauve import SEEDS, mauve_of
from typica.metrics.repetition import LONGEST_LOOP, SPANS, looping_of, rep_of
from typica.metrics.rouge import rouge1_of
from typica.metrics.texts import Statistic, Texts, ratio
from typica.metrics.uncertainty import Blocks
from typica.reports.results import Column

VARIANTS = {
    "rep": ",".join(map(str, SPANS)),
    "looping": f"holtzman,{LONGEST_LOOP}",
    "zipf": str(COMMONEST),
    "self-bleu": "4,smoothing1",
    "mauve-seeds": str(SEEDS),
    "rouge-1": "f1,unstemmed",
}


@dataclass(frozen=True)
class Sample:
    """One row's texts, in the order of the passages."""

    written: Sequence[Written]
    scores: Sequence[Scores]
    prompts: Sequence[str | Messages] = ()

    @cached_property
    def texts(self) -> Texts:
        return Texts(scores.token_ids for scores in self.scores)

    @cached_property
    def features(self) -> np.ndarray:
        return np.array([scores.features for scores in self.scores])

    def per_token(self, values: Callable[[Scores], np.ndarray]) -> Statistic:
        return ratio([values(scores).sum(dtype=np.float64) for scores in self.scores], self.texts.lengths)


class Measure(NamedTuple):
    column: Column
    statistics: Callable[[Sample, Sample], list[Statistic]]  # of a row and the human row; one for each seed
    scale: Literal["plain", "log", "share"] = "plain"
    most: float = np.inf
    least: float = 0
    floor: Callable[[Sample, Blocks], float] | None = None  # for a figure that sets a row against the human one


def _own(statistic: Callable[[Sample], Statistic]) -> Callable[[Sample, Sample], list[Statistic]]:
    return lambda row, _: [statistic(row)]


def _distinct(order: int) -> Measure:
    column = Column(f"dist_{order}", f"dist-{order}", 3, f"Distinct {order}-grams over tokens, all texts pooled")
    return Measure(column, _own(lambda row: distinct_of(row.texts, order)), most=1)


def _rouge(row: Sample, human: Sample) -> list[Statistic]:
    return [rouge1_of([text for text, _ in row.written], [text for text, _ in human.written])]


def _mauve_floor(human: Sample, blocks: Blocks) -> float:
    """The mean MAUVE of one half of the human texts against the other."""
    values = []
    for seed, (first, second) in enumerate(map(blocks.mixed_halves, range(10))):
        (statistic,) = mauve_of(human.features[first], human.features[second], [seed])
        values.append(statistic(first[first]))
    return float(np.mean(values))


MEASURES = [
    Measure(
        Column("perplexity", "Perplexity", 2, "e to the mean surprisal under the plain model"),
        _own(lambda row: row.per_token(lambda scores: scores.surprisals)),
        "log",
    ),
    Measure(
        Column("epsilon", "Mean ε", 2, "Surprisal less entropy, in nats; below zero the text plays safe"),
        _own(lambda row: row.per_token(lambda scores: scores.surprisals - scores.entropies)),
        least=-np.inf,
    ),
    Measure(
        Column("rep", "REP", 3, "Share of tokens seen among the 16, 32 or 128 before them"),
        _own(lambda row: rep_of(row.texts)),
        most=1,
    ),
    Measure(
        Column("looping", "Looping %", 1, "Texts that end in a repeated phrase", percent=True),
        _own(lambda row: looping_of(row.texts)),
        "share",
    ),
    Measure(
        Column("zipf", "Zipf", 3, "How steeply token counts fall with rank"),
        _own(lambda row: zipf_of(row.texts)),
    ),
    Measure(
        Column("self_bleu", "Self-BLEU", 3, "How much the texts resemble one another"),
        _own(lambda row: self_bleu_of(row.texts)),
        most=1,
    ),
    *map(_distinct, (1, 2, 3)),
    Measure(
        Column("mauve", "MAUVE", 2, "Overlap with the human texts as a whole; 1 is the most", better="higher"),
        lambda row, human: mauve_of(human.features, row.features),
        most=1,
        floor=_mauve_floor,
    ),
    Measure(
        Column("rouge_1", "ROUGE-1", 3, "Words shared with the human text, as F1", better="higher"), _rouge, most=1
    ),
    Measure(Column("length", "Length", 1, "Mean tokens in a text"), _own(lambda row: ratio(row.texts.lengths))),
]
# A continuation's length is fixed, and it isn't meant to have the human one's words: these name no closest there.
TELLING_FOR_REPLIES = ("length", "rouge_1")
OF_REPLIES = [
    Measure(
        Column("empty", "Empty %", 1, "Replies with no text", percent=True),
        _own(lambda row: ratio([not text.strip() for text, _ in row.written])),
        "share",
    ),
    Measure(
        Column("capped", "Capped %", 1, "Replies that were cut at the most tokens allowed", percent=True),
        _own(lambda row: ratio([capped for _, capped in row.written])),
        "share",
    ),
]
