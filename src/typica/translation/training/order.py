"""What `typica train translator` was asked for, checked before any work."""

from dataclasses import dataclass, field

from typica.errors import InputError
from typica.translation.methods import AUTOREGRESSIVE, PARALLEL

WIDTH, LAYERS, VOCABULARY = 256, 3, 8000
WIDTH_UNIT = 64


@dataclass(frozen=True)
class Order:
    method: str
    teacher: str | None = None
    template: str | None = None
    distils: bool = True
    fine_tunes: bool = True
    aligner: str | None = None  # "ibm" by default, or "attention"
    variant: dict[str, str] = field(default_factory=dict)
    width: int | None = None  # these three are the teacher's by default, if it has them
    layers: int | None = None
    vocabulary: int | None = None
    rebirths: int = 0

    def __post_init__(self) -> None:
        if self.method not in (AUTOREGRESSIVE, *PARALLEL):
            raise InputError(
                f"There is no method {self.method!r}; choose from {AUTOREGRESSIVE}, {', '.join(PARALLEL)}."
            )
        if self.width and self.width % WIDTH_UNIT:
            raise InputError(f"--width must be a multiple of {WIDTH_UNIT}, the width of a head, not {self.width}.")
        if self.method == AUTOREGRESSIVE and self.teacher and not self.distils:
            raise InputError("An autoregressive model has no use for a --teacher but to distil; leave one of them out.")
        if self.rebirths and not self.distils:
            raise InputError("--born-again prepares a teacher to distil; leave one of them out.")
        if self.template and not self.teacher:
            raise InputError("--template is for a --teacher such as T5; name one, or leave it out.")
        given = {"--aligner": self.aligner, "--no-fine-tune": not self.fine_tunes, "--born-again": self.rebirths}
        given |= {f"--{name}": True for name in self.variant}
        if self.method == AUTOREGRESSIVE and (option := next((name for name in given if given[name]), None)):
            raise InputError(f"{option} is for a parallel method; leave it out, or change --method.")
