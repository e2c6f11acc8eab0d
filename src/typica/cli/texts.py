"""Show generations as they are written."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from typica.cli.output import Output, notes
from typica.cli.progress import progress_bar
from typica.decoding.generation import in_order, pieces
from typica.decoding.request import Request
from typica.decoding.results import Generation, perplexity
from typica.models.codec import Prompt


class Presenter:
    """`echo` puts a prompt before its continuation. `several` says that more than one strategy will be shown."""

    def __init__(
        self, output: Output, prompts: Sequence[Prompt], seed: int, *, as_json: bool, echo: bool, several: bool
    ) -> None:
        self.output, self.prompts, self.seed = output, prompts, seed
        self.as_json, self.echo, self.several = as_json, echo, several
        self.shown = 0
        self.firsts: dict[str, str] = {}  # the strategy that first wrote a single text

    def show(self, request: Request) -> None:
        began = time.perf_counter()
        streams = len(self.prompts) == request.n == 1 and not self.as_json and not self.output.path
        count, tokens, surprisal = 0, 0, 0.0
        for generation in self._stream(request) if streams else self._batch(request):
            count += 1
            tokens, surprisal = tokens + len(generation.token_ids), surprisal + sum(generation.surprisals)
        figures = [f"{count:,} texts"] if count > 1 else []
        figures += [f"perplexity {perplexity([surprisal / tokens]):,.1f}"] if tokens else []
        figures += [f"{tokens:,} tokens", f"{tokens / (time.perf_counter() - began):,.0f} tokens/s"]
        notes.print(" · ".join([*figures, request.model.precision, f"seed {self.seed}"]), style="dim")

    def _stream(self, request: Request) -> Iterator[Generation]:
        self._begin(request, 0, 0)
        for piece, result in pieces(request):
            self.output.write(piece)
            if result:
                self.output.write("\n")
                if (first := self.firsts.setdefault(result.text, str(request.strategy))) != str(request.strategy):
                    notes.print(
                        f"As {first} wrote it: with one seed, strategies part only where their rules do.", style="dim"
                    )
                yield result

    def _batch(self, request: Request) -> Iterator[Generation]:
        bar = progress_bar()
        task = bar.add_task(str(request.strategy), total=len(self.prompts) * request.n * request.max_new_tokens)

        def advance(work: int) -> None:
            bar.advance(task, work)
            bar.start()

        with bar:
            samples = Counter[int]()
            for generation in in_order(request, advance):
                index = generation.prompt_index
                if self.output.is_terminal:  # the bar would draw over the text
                    bar.live.stop()
                if self.as_json:
                    self.output.write(self._record(request, generation, samples[index]) + "\n")
                else:
                    self._begin(request, index, samples[index])
                    self.output.write(generation.text + "\n")
                samples[index] += 1
                yield generation

    def _begin(self, request: Request, index: int, sample: int) -> None:
        parts = [str(request.strategy)] if self.several else []
        parts += [f"prompt {index + 1}"] if len(self.prompts) > 1 else []
        parts += [f"sample {sample + 1}"] if request.n > 1 else []
        if parts:
            self.output.write("\n" * bool(self.shown) + f"── {' · '.join(parts)} ──\n", "bold cyan")
        if self.echo:
            self.output.write(str(self.prompts[index]), "bold")
        self.shown += 1

    def _record(self, request: Request, generation: Generation, sample: int) -> str:
        about = {"prompt": self.prompts[generation.prompt_index], "strategy": str(request.strategy), "sample": sample}
        measured = generation.perplexity if math.isfinite(generation.perplexity) else None
        source = {"model": request.model.name, "precision": request.model.precision, "seed": self.seed}
        return json.dumps(about | asdict(generation) | {"perplexity": measured} | source)
