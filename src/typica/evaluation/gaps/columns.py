"""The infilling paper's Table 2, and how well a second model finds that each fill joins what follows."""

import math
from collections.abc import Iterator

from typica.evaluation.gaps.judging import JOIN_TOKENS
from typica.evaluation.gaps.writers import LEFT_ONLY
from typica.evaluation.measures import MEASURES, Measure, Sample
from typica.infilling.gap import words_of
from typica.metrics.frequency import distinct_of
from typica.metrics.texts import Statistic, Subset, Texts, ratio
from typica.reports.results import Column

JOIN, SPAN_SURPRISAL, SPAN_TOKENS = range(3)  # a text's stored features
UNRANKED = ("span_perplexity", "gap_closed", "length")


def measures(samples: dict[str, Sample]) -> Iterator[Measure]:
    usual = {measure.column.key: measure for measure in MEASURES}
    yield from map(_distinct_words, (1, 2))
    yield usual["rouge_1"]
    yield Measure(
        Column(
            "span_perplexity", "Author's PPL", 2,
            "The span model's perplexity of the author's span; HIER is told that span's rarest subwords",
        ),
        lambda row, _: [ratio(row.features[:, SPAN_SURPRISAL], row.features[:, SPAN_TOKENS])],
        "log",
    )  # fmt: skip
    fluency = Column("perplexity", "Judge's PPL", 2, "The judge's perplexity of the fill, after the left context")
    yield usual["perplexity"]._replace(column=fluency)
    join = Column("join", "Join", 2, f"The judge's log-probability of the {JOIN_TOKENS} tokens after the gap, in nats")
    yield Measure(join, lambda row, _: [_join(row)], least=-math.inf, most=0)
    if LEFT_ONLY in samples:
        meaning = "How far the join is from a left-only continuation's (0) to the author's (100)"
        yield Measure(
            Column("gap_closed", "Gap closed %", 0, meaning, percent=True),
            lambda row, human: [_share_between(*map(_join, (row, samples[LEFT_ONLY], human)))],
            least=-math.inf,
        )
    yield usual["length"]


def _distinct_words(order: int) -> Measure:
    column = Column(f"dist_{order}", f"dist-{order}", 3, f"Distinct {order}-grams of words over words, in lower case")
    return Measure(
        column, lambda row, _: [distinct_of(Texts(words_of(own.text) for own in row.written), order)], most=1
    )


def _join(row: Sample) -> Statistic:
    return ratio(row.features[:, JOIN])


def _share_between(own: Statistic, low: Statistic, high: Statistic) -> Statistic:
    def statistic(subset: Subset) -> float:
        return (own(subset) - low(subset)) / width if (width := high(subset) - low(subset)) > 0 else math.nan

    return statistic
