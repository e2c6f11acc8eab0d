"""Figures of a set of texts, each text a list of tokens: ids, words, or anything hashable.

All of them move with the number or the length of the texts, so compare at equal counts and matched lengths.
A figure that the texts don't define, such as the Self-BLEU of one text, is NaN.
"""

from typica.metrics.bleu import self_bleu
from typica.metrics.frequency import distinct, zipf
from typica.metrics.repetition import looping, rep

__all__ = ["distinct", "looping", "rep", "self_bleu", "zipf"]
