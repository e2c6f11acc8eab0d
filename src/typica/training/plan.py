"""How long a run trains, and how far it has come."""

import math
from dataclasses import dataclass, field

_WARM_UP = 0.05  # of the run


@dataclass
class Course:
    """A run so far. Losses are nats a token, each beside its step."""

    step: int = 0
    seconds: float = 0.0
    training: list[tuple[int, float]] = field(default_factory=list)
    validation: list[tuple[int, float]] = field(default_factory=list)
    kept: int | None = None  # the step whose weights are the folder's model
    finished: bool = False


@dataclass(frozen=True)
class Plan:
    """A run ends after `steps` or `budget` seconds, whichever is first."""

    steps: int | None
    budget: float | None
    batch_size: int
    learning_rate: float
    seed: int = 0
    precision: str = "auto"

    def share_done(self, course: Course) -> float:
        return min(max(course.step / (self.steps or math.inf), course.seconds / (self.budget or math.inf)), 1)

    def rate(self, course: Course) -> float:
        """Up in a line, then down in a line to reach zero at the end, be that a step or a time."""
        done = self.share_done(course)
        stride = done / course.step if course.step else 1 / (self.steps or 1000)
        return self.learning_rate * min((done + stride) / _WARM_UP, (1 - done) / (1 - _WARM_UP), 1)
