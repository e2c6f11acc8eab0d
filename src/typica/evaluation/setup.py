"""What `compare` and `tune` share: models, a corpus, and the way it is cut into passages."""

from dataclasses import dataclass
from typing import Any

from typica.corpus.examples import Corpus
from typica.decoding.scoring import score
from typica.errors import InputError, ModelError, whole_number
from typica.evaluation.passages import FEWEST_PASSAGES, Drawn, choose_task, draw_passages
from typica.evaluation.worker import Models
from typica.models.model import Model

MOST_PASSAGES = 100_000
_PROBE = "The ferry left at 7:40, and nobody aboard knew why the captain was singing."


@dataclass(frozen=True)
class Cutting:
    max_new_tokens: int | None = None
    prompt_tokens: int | None = None
    mode: str = "auto"
    chat: bool = False
    template: str | None = None
    seed: int = 0


class Setup:
    def __init__(self, models: Models, corpus: Corpus, cutting: Cutting) -> None:
        if models.mauve and models.mauve.codec.has_encoder:
            raise ModelError(f"MAUVE's features come from a causal model, and {models.mauve.name} is none.")
        self.models, self.corpus, self.cutting, self.seed = models, corpus, cutting, whole_number("seed", cutting.seed)
        new, prompt = (
            None if getattr(cutting, name) is None else whole_number(name, getattr(cutting, name), least=1)
            for name in ("max_new_tokens", "prompt_tokens")
        )
        self.task = choose_task(
            models.writer, corpus, mode=cutting.mode, chat=bool(cutting.chat), new_tokens=new, prompt_tokens=prompt
        )

    def draw(self, limit: int, half: int | None = None) -> Drawn:
        model, template, limit = self.models.writer, self.cutting.template, checked_limit(limit)
        return draw_passages(model, self.corpus, self.task, limit=limit, seed=self.seed, template=template, half=half)

    def settings(self) -> dict[str, Any]:
        """All that a stored text or score depends on, but for its strategy."""
        models, task = self.models, self.task
        cuts = any(example.prompt is None for example in self.corpus.examples)
        return {
            "model": identity(models.writer),
            "detokenize": self.corpus.detokenized,
            "data": {"name": self.corpus.name, "digest": self.corpus.digest, "columns": self.corpus.columns},
            "mode": "reply" if task.replies else "continuation",
            "chat": task.chat,
            "template": self.cutting.template,
            "prompt_tokens": task.prompt_tokens if cuts else None,
            "max_new_tokens": task.new_tokens,
            "seed": self.seed,
            "judge": None if models.judge is models.writer else identity(models.judge),
            "mauve_model": models.mauve and identity(models.mauve),
        }


def identity(model: Model) -> dict[str, Any]:
    """The probe tells a model from another that was later saved under its name."""
    (scored,) = score(model, _PROBE, prompts="Write.")
    return {"name": model.name, "precision": model.precision, "probe": [round(own, 4) for own in scored.surprisals]}


def checked_limit(limit: int) -> int:
    if whole_number("limit", limit, least=FEWEST_PASSAGES) > MOST_PASSAGES:
        raise InputError(f"limit must be at most {MOST_PASSAGES:,}, not {limit:,}.")
    return limit


def checked_budget(budget: object) -> float | None:
    if budget is None:
        return None
    if not isinstance(budget, int | float) or not 0 < budget < float("inf"):
        raise InputError(f"budget must be a number of seconds above 0, not {budget!r}.")
    return float(budget)
