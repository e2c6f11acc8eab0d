"""The stages from pairs of sentences to a translator. Each keeps its result in the run's folder."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import torch

from typica.corpus.bitext import Pair
from typica.errors import InputError
from typica.models.checkpoint import CARD, WEIGHTS_FILE, Checkpoint
from typica.models.model import Model
from typica.storage import remembered, write_whole, writing
from typica.training.recipe import Example, Recipe
from typica.translation import methods
from typica.translation.autoregressive import Autoregressive
from typica.translation.blocks import WINDOW, Shape
from typica.translation.methods import AUTOREGRESSIVE
from typica.translation.network import read_student
from typica.translation.training import vocabulary
from typica.translation.training.alignment import align, conditional_entropy
from typica.translation.training.distillation import distilled
from typica.translation.training.order import LAYERS, VOCABULARY, WIDTH, Order
from typica.translation.training.recipe import TranslatorRecipe
from typica.translation.training.teachers import Given
from typica.translation.transformer import END, Transformer, shape_of
from typica.translation.translator import Translator

TEACHER, BORN_AGAIN, STUDENT, FINE_TUNED = "teacher", "born-again", "student", "fine-tuned"
_ALIGNED = "alignments.json"
_SHARES = {TEACHER: 4, BORN_AGAIN: 1, STUDENT: 5.4, FINE_TUNED: 0.6}  # of the budget
_FINE_TUNING_RATE = 0.15  # of the usual one
_ATTENDED_AT_ONCE = 128
_MEASURED = 50_000  # pairs, for an entropy

Parts = Sequence[list[Pair]]  # to train on, and to validate on
Examples = Sequence[list[Example]]


class Host(Protocol):
    """Who runs the stages, and shows them."""

    def fit(self, stage: str, recipe: Recipe, share: float, rate: float) -> None:
        """Train into the stage's folder, for this share of the run, at this share of the learning rate."""

    def alone(self, doing: str) -> AbstractContextManager[Callable[[float, float], None]]:
        """The main process goes first, so that the others find the result stored."""

    def load(self, name: str) -> Model: ...

    def note(self, text: str) -> None: ...

    def report(self, text: str) -> None: ...

    @property
    def is_main(self) -> bool: ...


class Pipeline:
    def __init__(self, order: Order, given: Given | None, folder: Path, seed: int, host: Host) -> None:
        self.order, self.given, self.folder, self.seed, self.host = order, given, folder, seed, host
        self.kind = None if order.method == AUTOREGRESSIVE else methods.named(order.method)
        variants = self.kind.variants if self.kind else {}
        if other := next((name for name in order.variant if name not in variants), None):
            raise InputError(f"--{other} is not for the method {order.method}; leave it out.")
        self.variant = {name: choices[0] for name, choices in variants.items()} | order.variant
        trains_teacher = bool(self.kind and not given and order.distils)
        self.teachers = [TEACHER, *(f"{BORN_AGAIN}-{number + 1}" for number in range(order.rebirths))]
        self.has_first_teacher = trains_teacher or bool(given and given.folder)  # in the folder
        self.shares_vocabulary = self.has_first_teacher or bool(order.rebirths)  # with the last
        if order.aligner and not (self.kind and self.kind.aligns(self.variant)):
            raise InputError("This model needs no alignment; leave --aligner out.")
        if order.aligner == "attention" and not self.shares_vocabulary:
            raise InputError("--aligner attention needs a teacher that 'typica train translator' made; name one.")
        if order.vocabulary and given and given.folder:
            raise InputError(f"The student takes the vocabulary of {given.name}; leave --vocabulary-size out.")
        if given and not (given.folder or order.distils or (self.kind and "samples" in self.kind.options)):
            raise InputError(f"With --no-distill, this method has no use for {given.name}; leave one of them out.")
        fine_tunes = bool(self.kind and self.kind.is_fine_tuned() and order.fine_tunes and order.distils)
        if fine_tunes and not self.shares_vocabulary:
            host.note(f"There is no fine-tuning, since {order.teacher} has another vocabulary than the student.")
        is_alone = not self.kind and not given  # an autoregressive model that is nobody's student
        self.stages = [TEACHER] * (trains_teacher or is_alone) + self.teachers[1:] + [STUDENT] * (not is_alone)
        self.stages += [FINE_TUNED] * (fine_tunes and self.shares_vocabulary)

    def run(self, parts: Parts) -> None:
        order, given, home = self.order, self.given, self.folder / TEACHER
        self._refuse_orphans()
        with self.host.alone("Learning subwords"):
            if given and given.folder and self.host.is_main:
                _copy_model(given.folder, home)
            if given and given.folder:
                self.tokenizer, usual = given.model.codec.tokenizer, shape_of(_checkpoint(given.folder).config())
            else:
                texts, usual = (text for pair in parts[0] for text in pair), Shape(0, WIDTH, LAYERS)
                self.tokenizer = vocabulary.learnt(texts, order.vocabulary or VOCABULARY, self.folder / "subwords.json")
        self.shape = Shape(len(self.tokenizer), order.width or usual.width, order.layers or usual.layers)
        parts = [*map(self._fitting, parts)]
        if TEACHER in self.stages:
            self._fit(TEACHER, self._new(None), self._examples(parts, ends=True))
        if STUDENT in self.stages:
            self._teach(parts)
        if self.host.is_main:
            self._publish(self.folder / self.stages[-1])

    def _refuse_orphans(self) -> None:
        """What was made from a result that has been deleted would pass for the new one's."""
        distils = STUDENT in self.stages and self.order.distils
        taught = [own for teacher in self.teachers for own in (teacher, _texts_of(teacher))]
        needed = {*self.stages, *map(_texts_of, self.teachers)}
        chain = [own for own in (*taught, _ALIGNED, STUDENT, FINE_TUNED) if own in self.stages or distils]
        kept = [own for own in chain if (self.folder / own).exists()]
        for place, earlier in enumerate(chain):
            later = [own for own in chain[place + 1 :] if own in kept]
            if later and earlier not in kept and earlier in needed:
                raise InputError(f"{self.folder} lacks {earlier}; to make it again, delete {' and '.join(later)} too.")

    def _teach(self, parts: Parts) -> None:
        order = self.order
        if order.distils:
            parts = self._handed_down(parts)
        student, examples = self._new(self.kind), self._examples(parts, ends=not self.kind)
        teacher = self._teacher(self.teachers[-1]) if self.shares_vocabulary else None
        if teacher:
            student.start_from(teacher)
        if self.kind and self.kind.aligns(self.variant):
            examples = self._aligned(examples, teacher if order.aligner == "attention" else None)
        self._fit(STUDENT, student, examples)
        if FINE_TUNED in self.stages:
            self._fit(FINE_TUNED, read_student(_checkpoint(self.folder / STUDENT), student.dropout), examples, teacher)

    def _handed_down(self, references: Parts) -> Parts:
        """The last teacher's texts. Each after the first goes on from the one before, on that one's texts."""
        parts = self._distilled(references, TEACHER)
        if self.order.rebirths:
            self._report_entropy("the references", references)
            self._report_entropy("the teacher's texts", parts)
        for before, stage in pairwise(self.teachers):
            is_own = before != TEACHER or self.has_first_teacher
            reborn = self._teacher(before).requires_grad_() if is_own else self._new(None)
            self._fit(stage, reborn, self._examples(parts, ends=True))
            parts = self._distilled(references, stage)
            self._report_entropy(f"the texts of {stage}", parts)
        return parts

    def _new(self, kind: Any) -> Transformer:
        torch.manual_seed(self.seed % 2**63)
        shape = self.shape._replace(dropout=(kind or Autoregressive).dropout)
        module: Transformer = kind(shape, self.variant) if kind else Autoregressive(shape)
        return module

    def _teacher(self, stage: str) -> Autoregressive:
        checkpoint = _checkpoint(self.folder / stage)
        teacher = Autoregressive(shape_of(checkpoint.config())._replace(dropout=Autoregressive.dropout))
        teacher.read_weights(checkpoint)
        return teacher.eval().requires_grad_(False)

    def _fit(self, stage: str, module: Transformer, examples: Examples, teacher: Autoregressive | None = None) -> None:
        about: dict[str, Any] = {"method": AUTOREGRESSIVE}
        if not isinstance(module, Autoregressive):
            named = self.given and {"name": self.given.name, "template": self.given.template}
            judge = {"folder": f"../{self.teachers[-1]}"} if self.shares_vocabulary else named
            about = {"method": self.order.method, "variant": self.variant, "teacher": judge}
        recipe = TranslatorRecipe(module, self.tokenizer, examples[0], examples[1], about, teacher)
        share = self._share(stage) / sum(map(self._share, self.stages))
        self.host.fit(stage, recipe, share, _FINE_TUNING_RATE if teacher else 1)

    def _share(self, stage: str) -> float:
        if not stage.startswith(BORN_AGAIN):
            return _SHARES[stage]
        is_from_scratch = stage == self.teachers[1] and not self.has_first_teacher
        return _SHARES[TEACHER if is_from_scratch else BORN_AGAIN]

    def _encoded(self, pairs: list[Pair]) -> Iterator[tuple[list[int], ...]]:
        return zip(*(vocabulary.encoded(self.tokenizer, list(side)) for side in zip(*pairs, strict=True)), strict=True)

    def _fitting(self, pairs: list[Pair]) -> list[Pair]:
        sized = zip(pairs, self._encoded(pairs), strict=True)
        fitting = [pair for pair, sides in sized if all(0 < len(ids) < WINDOW for ids in sides)]
        if not fitting:
            raise InputError(f"No pair has 1 to {WINDOW - 1} tokens on both sides; check the lines, and any teacher.")
        if len(fitting) < len(pairs):
            self.host.note(f"Left out {len(pairs) - len(fitting):,} pairs with no tokens, or over {WINDOW - 1}.")
        return fitting

    def _examples(self, parts: Parts, *, ends: bool) -> Examples:
        return [
            [Example([*one, END], [], [*other, *[END] * ends]) for one, other in self._encoded(own)] for own in parts
        ]

    def _distilled(self, parts: Parts, stage: str) -> Parts:
        def teacher() -> Translator:
            if self.given and stage == TEACHER:
                return Translator(self.given.model, template=self.given.template)
            return Translator(self.host.load(str(self.folder / stage)))

        with self.host.alone("Distilling") as progress:
            sources = [source for pairs in parts for source, _ in pairs]
            texts = distilled(teacher, sources, self.folder / _texts_of(stage), progress)
        return [self._fitting([(source, texts[source]) for source, _ in pairs]) for pairs in parts]

    def _report_entropy(self, name: str, parts: Parts) -> None:
        with self.host.alone("Aligning"):
            if self.host.is_main:
                sources, targets = zip(*self._encoded(parts[0][:_MEASURED]), strict=True)
                entropy = conditional_entropy(sources, targets, self.shape.vocab)
                self.host.report(f"Conditional entropy of {name}: {entropy:.3f} nats.")

    def _aligned(self, examples: Examples, teacher: Autoregressive | None) -> Examples:
        def compute() -> list[list[int]]:
            sources, _, targets = zip(*(example for part in examples for example in part), strict=True)
            if not teacher:
                return [own.tolist() for own in align([source[:-1] for source in sources], targets, self.shape.vocab)]
            batches = (slice(start, start + _ATTENDED_AT_ONCE) for start in range(0, len(sources), _ATTENDED_AT_ONCE))
            return [own.tolist() for batch in batches for own in teacher.attended(sources[batch], targets[batch])]

        with self.host.alone("Aligning"):
            found = iter(remembered(self.folder / _ALIGNED, compute))
        return [[example._replace(given=next(found)) for example in part] for part in examples]

    def _publish(self, last: Path) -> None:
        card = _checkpoint(last).card()
        if self.shares_vocabulary and self.kind:
            card["teacher"] = {"folder": self.teachers[-1]}
        write_whole(self.folder / CARD, json.dumps(card))
        _copy_model(last, self.folder, but=CARD)


def _texts_of(teacher: str) -> str:
    return "distilled.jsonl" if teacher == TEACHER else f"{teacher}.jsonl"


def _checkpoint(folder: Path) -> Checkpoint:
    return Checkpoint(str(folder), folder)


def _copy_model(source: Path, target: Path, but: str = "") -> None:
    """The weights come last, so that a folder that has them has everything."""
    names = [
        file.name
        for pattern in ("config.json", CARD, "tokenizer*", "model.safetensors")
        for file in source.glob(pattern)
    ]
    for name in sorted(set(names) - {but}, key=lambda name: bool(WEIGHTS_FILE.fullmatch(name))):
        with writing(target / name):
            shutil.copyfile(source / name, draft := target / f".{name}.part")
            draft.replace(target / name)
