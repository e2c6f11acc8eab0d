"""A teacher that was trained before."""

from pathlib import Path
from typing import NamedTuple

from typica.errors import ModelError
from typica.models.model import Model
from typica.translation.network import ParallelNetwork
from typica.translation.translator import Translator, usual_template


class Given(NamedTuple):
    model: Model
    name: str  # which finds it from any working directory
    template: str | None
    folder: Path | None  # if Typica trained it, and so can share its vocabulary and its weights

    @classmethod
    def of(cls, model: Model, template: str | None, source: Path, target: Path) -> "Given":
        """Files named as in `train.en` and `train.de` tell a model of several languages which are meant."""
        if isinstance(model.network, ParallelNetwork):
            raise ModelError(f"{model.name} is a parallel model, and a teacher is autoregressive; name its teacher.")
        source_language, target_language = (path.name.lower().removesuffix(".gz")[-2:] for path in (source, target))
        template = template or usual_template(model, (source_language, target_language))
        Translator(model, template=template)  # refuses a model of another kind
        path = Path(model.name).expanduser()
        is_ours = path.is_dir() and model.card.get("kind") == "translator"
        return cls(model, str(path.resolve()) if path.is_dir() else model.name, template, path if is_ours else None)
