"""Gu et al.: predict how many target tokens each source token gives, copy it so often, and decode all at once.

A plan is one class for each source token, its fertility; with uniform copying, one for the sentence, its length.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from typica.errors import InputError
from typica.training.recipe import Example, Loss
from typica.translation.autoregressive import Autoregressive
from typica.translation.blocks import Shape, Stack, linear
from typica.translation.layout import Encoded, Ints, Layout
from typica.translation.parallel import LONGEST, Candidate, LengthHead, Options, Parallel, evenly, probabilities
from typica.translation.transformer import END, token_loss

FERTILITIES = 50
DEFAULT_SAMPLES = 10
_DECODINGS = ("argmax", "average", "npd")
_TEACHERS_SHARE = 0.25  # of the fine-tuning loss

Floats = NDArray[np.float32]


class _Outlook(NamedTuple):
    logits: Tensor  # [choices, classes]
    chances: list[Floats]  # by sentence


class Method(Parallel):
    options = ("decode", "samples")
    variants: ClassVar[Mapping[str, Sequence[str]]] = {"copy": ("fertility", "uniform")}

    def __init__(self, shape: Shape, variant: Mapping[str, str]) -> None:
        super().__init__(shape, variant)
        self.is_uniform = variant["copy"] == "uniform"
        self.planner = LengthHead(shape.width) if self.is_uniform else linear(shape.width, FERTILITIES, 0.1)
        self.decoder = Stack(shape, "others", reads_source=True, positional=True)

    @classmethod
    def aligns(cls, variant: Mapping[str, str]) -> bool:
        return variant["copy"] == "fertility"

    def check(self, options: Options) -> None:
        if options.decode not in (None, *_DECODINGS):
            raise InputError(f"decode is one of {', '.join(_DECODINGS)}, not {options.decode!r}.")
        if options.samples and options.decode not in (None, "npd"):
            raise InputError(f"Samples are for npd, not {options.decode}; leave one of them out.")

    def candidates(self, options: Options) -> int:
        return options.samples or (DEFAULT_SAMPLES if options.decode == "npd" else 1)

    def asks_teacher(self, options: Options) -> bool:
        return self.candidates(options) > 1

    def translate(self, source: Encoded, options: Options, keys: Sequence[int]) -> list[list[Candidate]]:
        owners, copies = [], []
        for owner, (chances, key) in enumerate(zip(self._outlook(source).chances, keys, strict=True)):
            plans = [_average(chances) if options.decode == "average" else chances.argmax(1)]
            if self.asks_teacher(options):
                draws = np.random.default_rng(key).random((self.candidates(options) - 1, len(chances)))
                plans = [*{plan.tobytes(): plan for plan in [*plans, *_drawn(chances, draws)]}.values()]
            owners += [owner] * len(plans)
            copies += [self._copies(source, owner, plan, chances) for plan in plans]
        states, layout = self._decode(source, copies, np.array(owners))
        found: list[list[Candidate]] = [[] for _ in keys]
        for owner, copied, tokens in zip(owners, copies, layout.split(self.likeliest(states)), strict=True):
            fertilities = np.bincount(copied, minlength=source.layout.lengths[owner] - 1)
            found[owner].append(Candidate(tokens.tolist(), {"fertilities": fertilities.tolist()}))
        return found

    def loss(self, examples: Sequence[Example]) -> Loss:
        return self._supervised(examples)[0]

    def fine_tuning_loss(self, examples: Sequence[Example], teacher: Autoregressive) -> Loss:
        """The teacher's cross-entropy under the student, through the tokens and, by REINFORCE, through the plans."""
        (objective, surprisal), source, outlook, logits, layout = self._supervised(examples)
        with torch.no_grad():
            read = teacher.encode([example.source for example in examples])
            drawn = [_drawn(own, torch.rand(1, len(own)).numpy())[0] for own in outlook.chances]
            costs = []
            for plans in (drawn, map(_average, outlook.chances)):
                copies = [self._copies(source, at, plan, outlook.chances[at]) for at, plan in enumerate(plans)]
                states, own = self._decode(source, copies)
                costs.append(_cost(self.logits(states), own, teacher, read))
        choices, units = Layout.of([plan.tolist() for plan in drawn], self.device)
        log_chances = -units.sums(cross_entropy(outlook.logits, choices, reduction="none"))
        costs_a_token = _cost(logits, layout, teacher, read) + (costs[0] - costs[1]) * log_chances
        against_teacher = (costs_a_token * layout.tensor(layout.lengths)).sum()
        return Loss((1 - _TEACHERS_SHARE) * objective + _TEACHERS_SHARE * against_teacher, surprisal)

    def _supervised(self, examples: Sequence[Example]) -> tuple[Loss, Encoded, _Outlook, Tensor, Layout]:
        """The variational bound, whose proposal is one plan: that of the alignment."""
        source = self.encode([example.source for example in examples])
        targets, layout = Layout.of([example.target for example in examples], self.device)
        words, outlook = (source.layout.lengths - 1).tolist(), self._outlook(source)
        if self.is_uniform:
            plans, copies = LengthHead.classes(source.layout, layout.lengths), [*map(evenly, words, layout.lengths)]
        else:
            copies = [np.sort(example.given) for example in examples]
            counts = [np.bincount(own, minlength=count) for own, count in zip(copies, words, strict=True)]
            plans = np.concatenate(counts).clip(max=FERTILITIES - 1)
        logits = self.logits(self._decode(source, copies)[0])
        objective, surprisal = token_loss(logits, targets)
        planning = cross_entropy(outlook.logits, layout.tensor(plans), reduction="sum")
        assert surprisal is not None
        return Loss(objective + planning, surprisal + planning.detach()), source, outlook, logits, layout

    def _outlook(self, source: Encoded) -> _Outlook:
        logits = self.planner(source if self.is_uniform else source.states[source.ids != END]).float()
        counts = np.ones_like(source.layout.lengths) if self.is_uniform else source.layout.lengths - 1
        return _Outlook(logits, np.split(probabilities(logits), counts.cumsum()[:-1]))

    def _copies(self, source: Encoded, owner: int, plan: Ints, chances: Floats) -> Ints:
        """The source token of each target position. There is always one."""
        length = source.layout.lengths[owner]
        if self.is_uniform:
            return evenly(length - 1, int(LengthHead.lengths(length, plan)[0]))
        return np.repeat(np.arange(len(plan)), plan)[:LONGEST] if plan.any() else chances[:, :1].argmin(0)

    def _decode(self, source: Encoded, copies: list[Ints], owners: Ints | None = None) -> tuple[Tensor, Layout]:
        return self.from_copies(self.decoder, source, copies, owners)


def _average(chances: Floats) -> Ints:
    return np.asarray(np.rint(chances @ np.arange(chances.shape[1])), np.int64)


def _drawn(chances: Floats, draws: NDArray[np.floating]) -> Ints:
    """Plans [samples, choices] from uniform `draws` of that shape."""
    plans: Ints = (chances.cumsum(1)[:, :-1] < draws[:, :, None]).sum(2)
    return plans


def _cost(logits: Tensor, layout: Layout, teacher: Autoregressive, read: Encoded) -> Tensor:
    """For each sentence, the mean of -Σ p_student ln p_teacher, where the teacher follows the student's argmax."""
    with torch.no_grad():
        log_probs = teacher.following(read, logits.argmax(1), layout).log_softmax(1)
    return -layout.means((logits.softmax(1) * log_probs).sum(1))
