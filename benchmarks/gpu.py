"""Check and time the GPU paths, with nothing downloaded: `PYTHONPATH=src python -m benchmarks.gpu`."""

import argparse
import os
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import tokenizers
import torch
import transformers

import typica
from benchmarks import peers
from benchmarks.timing import Contender, heading, race, row
from typica.cuda import SWITCH

TESTS = Path(__file__).parents[1] / "tests" / "gpu"
PROMPT_TOKENS = 32


class Size(NamedTuple):
    vocabulary: int
    rows: tuple[int, ...]
    width: int
    layers: int
    batches: tuple[int, ...]
    new_tokens: int
    rounds: int


FULL = Size(131_072, (1, 32, 128), 2048, 16, (1, 32), 128, 3)  # a Llama of a billion weights
TINY = Size(300, (2,), 256, 1, (2,), 16, 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description="Check and time the GPU paths.")
    parser.add_argument("--only", choices=["checks", "timings"])
    parser.add_argument("--rehearse", action="store_true", help="go through the steps on the CPU, at a tiny size")
    arguments = parser.parse_args()
    if not (arguments.rehearse or torch.cuda.is_available()):
        parser.error("PyTorch finds no CUDA device; --rehearse runs without one")
    device, size = (torch.device("cpu"), TINY) if arguments.rehearse else (torch.device("cuda"), FULL)
    print(torch.cuda.get_device_name() if device.type == "cuda" else "A rehearsal, which times no GPU", end=": ")
    print(", ".join(f"{package} {version(package)}" for package in ("torch", "triton", "transformers")), flush=True)
    if arguments.only != "timings":
        _check()
    if arguments.only != "checks":
        _time_sampling(device, size)
        _time_generation(device, size)


def _check() -> None:
    """Without the other tests' fixtures, which need all of Typica's dependencies."""
    environment = os.environ | {"TRITON_INTERPRET": str(int(not torch.cuda.is_available()))}
    if subprocess.call([sys.executable, "-m", "pytest", "-q", "--confcutdir", TESTS, TESTS], env=environment):
        sys.exit("The checks failed; `--only timings` times the kernels all the same.")


def _time_sampling(device: torch.device, size: Size) -> None:
    heading(
        "Sampling: microseconds a call",
        "Logits", "Strategy", "Kernels", "Plain PyTorch", "Faster", "transformers", "Faster",
    )  # fmt: skip
    for rows in size.rows:
        logits = _zipfian(rows, size.vocabulary).to(device)
        for strategy, warper in peers.WARPERS.items():
            draw = partial(typica.sample, logits, strategy, seed=0)
            theirs = partial(peers.transformers_draw, warper, logits)
            contenders = _contenders(device, draw, theirs)
            race(contenders, 1)
            kernels, *others = race(contenders, size.rounds, at_least=0.1).values()
            cells = (cell for own in others for cell in (f"{1e6 * own:,.0f}", f"{own / kernels:.1f}×"))
            row(f"{rows} × {size.vocabulary:,}", f"`{strategy}`", f"{1e6 * kernels:,.0f}", *cells)


def _time_generation(device: torch.device, size: Size) -> None:
    module, tokenizer = _random_llama(device, size), _numerals(size.vocabulary)
    model = typica.load(module, tokenizer=tokenizer)
    lengths = {"min_new_tokens": size.new_tokens, "max_new_tokens": size.new_tokens}
    heading(
        f"Generation with `typical:0.95`, {module.num_parameters() / 1e6:,.0f} million random weights: tokens a second",
        "Batch", "Kernels and graph", "Plain PyTorch", "Faster", "transformers", "Faster",
    )  # fmt: skip
    for batch in size.batches:
        prompts = torch.randint(1, size.vocabulary, (batch, PROMPT_TOKENS)).tolist()
        ours = partial(typica.generate, model, tokenizer.batch_decode(prompts), "typical:0.95", seed=0, **lengths)
        options = {"do_sample": True, "top_k": 0, "typical_p": 0.95}
        theirs = partial(peers.transformers_generate, module, prompts, size.new_tokens, **options)
        contenders, tokens = _contenders(device, ours, theirs), batch * size.new_tokens
        race(contenders, 1)
        fast, *others = race(contenders, size.rounds).values()
        cells = (cell for own in others for cell in (f"{tokens / own:,.0f}", f"{own / fast:.2f}×"))
        row(batch, f"{tokens / fast:,.0f}", *cells)


def _contenders(device: torch.device, ours: Contender, theirs: Contender) -> dict[str, Contender]:
    def finished(work: Contender, switch: str) -> None:
        os.environ[SWITCH] = switch
        work()
        torch.get_device_module(device).synchronize()

    works = {"kernels": (ours, "1"), "plain": (ours, "0"), "transformers": (theirs, "0")}
    return {name: partial(finished, *work) for name, work in works.items()}


def _zipfian(rows: int, vocabulary: int) -> torch.Tensor:
    """Shuffled power laws, from flat to peaked, as a language model's rows are."""
    torch.manual_seed(0)
    ranks = 1 + torch.rand(rows, vocabulary).argsort(1)
    return -(1.1 + torch.rand(rows, 1)) * ranks.log() + 0.1 * torch.randn(rows, vocabulary)


def _random_llama(device: torch.device, size: Size) -> transformers.PreTrainedModel:
    config = transformers.LlamaConfig(
        vocab_size=size.vocabulary, hidden_size=size.width, intermediate_size=4 * size.width,
        num_hidden_layers=size.layers, num_attention_heads=size.width // 64, num_key_value_heads=size.width // 256,
        tie_word_embeddings=True, bos_token_id=None, eos_token_id=0,
    )  # fmt: skip
    with device:
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def _numerals(vocabulary: int) -> transformers.PreTrainedTokenizerFast:
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{id}": id for id in range(vocabulary)}, "w0"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="w0")


if __name__ == "__main__":
    main()
