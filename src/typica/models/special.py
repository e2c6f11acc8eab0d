"""The tokens that give a generation its structure. A checkpoint's preferences, such as beams, are not read."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SpecialTokens:
    start: int | None = None  # what a text follows: the decoder's first input, or a causal model's start token
    ends: tuple[int, ...] = ()
    forced_first: int | None = None
    forced_last: int | None = None

    @classmethod
    def of(cls, generation: Any, config: Any, tokenizer: Any) -> "SpecialTokens":
        """Each token from the first place that names it."""
        text_config = config.get_text_config(decoder=True)
        vocab = text_config.vocab_size

        def find(name: str, *places: Any) -> tuple[int, ...]:
            for place in places or (generation, config, text_config, tokenizer):
                value = getattr(place, name, None)
                ids = value if isinstance(value, list | tuple) else [value]
                if valid := tuple(token for token in ids if token is not None and 0 <= token < vocab):
                    return valid
            return ()

        def first(ids: tuple[int, ...]) -> int | None:
            return ids[0] if ids else None

        ends = find("eos_token_id")
        starts = find("decoder_start_token_id") if config.is_encoder_decoder else ()
        return cls(
            start=first(starts or find("bos_token_id") or ends),
            ends=ends,
            forced_first=first(find("forced_bos_token_id", generation)) if config.is_encoder_decoder else None,
            forced_last=first(find("forced_eos_token_id", generation)),
        )
