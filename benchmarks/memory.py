"""Peak resident memory, each case in a process of its own."""

import multiprocessing
from collections.abc import Callable
from pathlib import Path

import transformers

import typica
from benchmarks import peers
from benchmarks.generation import NEW_TOKENS, PROMPT_TOKENS
from benchmarks.setting import GPT2, Setting
from benchmarks.timing import heading, row, skip
from typica.compiled.jit import HAS_BFLOAT16

_FEW_TOKENS = 16
_STATUS = Path("/proc/self/status")


def run(setting: Setting) -> None:
    if not _STATUS.exists():
        skip("memory", "it is read from Linux's /proc")
        return
    heading("Peak memory: MB", "Model", "Engine", "Prompts", "New tokens", "Peak")
    precisions = ("bfloat16", "float32") if HAS_BFLOAT16 else ("float32",)
    cases = [(engine, precision, 32, NEW_TOKENS) for precision in precisions for engine in ("Typica", "transformers")]
    many = [("Typica", precisions[0], count, _FEW_TOKENS) for count in (100, 1000)]
    for name in setting.models:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        for engine, precision, count, tokens in cases + many * (name == GPT2):
            work, prompts = (
                _typica if engine == "Typica" else _transformers,
                setting.passages(tokenizer, count, PROMPT_TOKENS),
            )
            row(
                name,
                f"{engine} {precision}",
                f"{count:,}",
                tokens,
                peak_megabytes(work, name, precision, prompts, tokens),
            )


def peak_megabytes(work: Callable[..., object], *arguments: object) -> str:
    if not _STATUS.exists():
        return "not measured"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return f"{pool.apply(_measure, (work, *arguments)) / 1e6:,.0f}"


def _measure(work: Callable[..., object], *arguments: object) -> int:
    work(*arguments)
    # getrusage would count the parent's memory at the time of the fork.
    return 1024 * int(_STATUS.read_text().partition("VmHWM:")[2].split()[0])


def _typica(name: str, precision: str, prompts: list[list[int]], tokens: int) -> None:
    model = typica.load(name, device="cpu", precision=precision)
    texts = model.codec.tokenizer.batch_decode(prompts)
    typica.generate(model, texts, "typical:0.95", max_new_tokens=tokens, min_new_tokens=tokens)


def _transformers(name: str, precision: str, prompts: list[list[int]], tokens: int) -> None:
    module = peers.transformers_model(name, precision)
    peers.transformers_generate(module, prompts, tokens, do_sample=True, top_k=0, typical_p=0.95)
