"""How many words a text shares with its reference."""

from collections.abc import Sequence

from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer

from typica.metrics.texts import Statistic, ratio


def rouge1_of(texts: Sequence[str], references: Sequence[str]) -> Statistic:
    """The mean F1, without stemming."""
    scorer = RougeScorer(["rouge1"], tokenizer=DefaultTokenizer())  # left to choose one, it sets up logging
    return ratio([scorer.score(*pair)["rouge1"].fmeasure for pair in zip(references, texts, strict=True)])
