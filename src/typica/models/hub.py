"""From a model's name to a folder that holds its files."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from typica.errors import ModelError, first_line
from typica.models.checkpoint import WEIGHTS_FILE, Checkpoint, refuse_other_formats
from typica.models.hardware import in_words

_log = logging.getLogger("typica")
_SMALL_FILE = re.compile(r"[^/]+\.(json|jinja|model|spm|tiktoken|codes)|(merges|vocab)\.txt")
_LOOKS_LIKE_A_PATH = re.compile(r"[./~\\]|[A-Za-z]:|.*/.*/|.*\\")


def locate(name: str, vet: Callable[[Checkpoint, int], None]) -> Checkpoint:
    """The checkpoint in a folder, in the cache or, failing those, on the hub.

    `vet` sees its configuration and its number of parameters before any weights are downloaded, and may refuse it.
    """
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises for an unknown user)
    if name.strip() and path.is_dir():
        return Checkpoint(name, path)
    refuse_other_formats(name, [name])
    if path.is_file():
        raise ModelError(f"{name} is a file; give the folder that holds the model's config.json and weights.")
    if _LOOKS_LIKE_A_PATH.match(name):
        raise ModelError(f"There is no folder {name}; give a model's folder, or its name on huggingface.co.")
    with _explained(name):
        return _cached(name) or _download(name, vet)


def _cached(name: str) -> Checkpoint | None:
    for marker in ("config.json", "adapter_config.json"):
        if isinstance(found := hub.try_to_load_from_cache(name, marker), str):
            checkpoint = Checkpoint(name, Path(found).parent)
            return checkpoint if checkpoint.is_complete() else None
    return None


def _download(name: str, vet: Callable[[Checkpoint, int], None]) -> Checkpoint:
    listing = hub.model_info(name, timeout=20)
    files = [sibling.rfilename for sibling in listing.siblings or ()]
    weights = [file for file in files if WEIGHTS_FILE.fullmatch(file)]
    if not weights:
        refuse_other_formats(name, files)
        raise ModelError(f"{name} has no safetensors weights; choose a transformers checkpoint.")
    # The weights come last, so that a folder that has them has everything.
    small = [file for file in files if _SMALL_FILE.fullmatch(file)]
    with hub.utils.disable_progress_bars():  # type: ignore[attr-defined]
        checkpoint = Checkpoint(name, Path(hub.snapshot_download(name, allow_patterns=small)))
        plan = hub.snapshot_download(name, allow_patterns=weights, dry_run=True)
    size = sum(file.file_size or 0 for file in plan if file.will_download)
    vet(checkpoint, listing.safetensors.total if listing.safetensors else size // 4)
    if size:
        _log.warning("Downloading %s (%s) to the Hugging Face cache.", name, in_words(size))
    return Checkpoint(name, Path(hub.snapshot_download(name, allow_patterns=weights + small)))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except errors.HFValidationError as error:
        raise ModelError(
            f"{name!r} is neither a folder nor a model's name, such as 'openai-community/gpt2'."
        ) from error
    except errors.GatedRepoError as error:
        raise ModelError(f"{name} is gated; accept its terms on huggingface.co, then run 'hf auth login'.") from error
    except Exception as error:  # the hub's HTTP client, and so its errors, differ between releases
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            raise ModelError(
                f"{name} is not a folder, and huggingface.co has no such model that you may read; "
                "check the spelling, or run 'hf auth login' if it is private."
            ) from error
        raise ModelError(
            f"{name} is not on this machine and could not be downloaded ({first_line(error).partition('. ')[0]}); "
            "check the network and the disk, or give a model's folder."
        ) from error
