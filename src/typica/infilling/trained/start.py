"""An encoder-decoder model made ready to learn infilling: it can spell any text, and has room for the marks."""

import json
from collections.abc import Iterable

import tokenizers
import torch
import transformers

from typica.errors import ModelError
from typica.infilling.trained.script import GAP, MARKS
from typica.models.codec import plain_tokens
from typica.models.modules import quietly
from typica.training.start import Start

_PROBE = "ly, “Zoë”\n\nsaid {it}  twice"
_SCRATCH_VOCABULARY = 8000


def from_pretrained(start: Start) -> Start:
    module, tokenizer, name = start
    if hasattr(module, "peft_config"):
        raise ModelError(f"{name} is a LoRA adapter; train an infiller from a whole model.")
    if not module.config.is_encoder_decoder:
        raise ModelError(f"{name} is a causal model, which infills untrained; train from, say, google-t5/t5-small.")
    if len(module.get_input_embeddings().weight) == len(tokenizer) + MARKS and _spells_exactly(tokenizer):
        return start  # an infiller already
    own_gap = tokenizer.get_vocab().get("<extra_id_0>", tokenizer.mask_token_id)  # what it was pretrained to fill
    known = len(tokenizer)
    if not _spells_exactly(tokenizer):
        tokenizer = _with_bytes(tokenizer)
    if not _spells_exactly(tokenizer):
        raise ModelError(f"The tokenizer of {name} can't spell every text; train from a T5 or BART, or --from-scratch.")
    with quietly(), torch.no_grad():
        module.resize_token_embeddings(len(tokenizer) + MARKS, mean_resizing=False)
        layers = module.get_input_embeddings(), module.get_output_embeddings()
        for weight in {id(layer.weight): layer.weight for layer in layers}.values():
            # Apart from each other, and as an output no likelier than most.
            weight[known:] = weight[:known].mean(0) + 0.5 * weight[:known].std(0) * torch.randn_like(weight[known:])
            if own_gap is not None:
                weight[len(tokenizer) + GAP] = weight[own_gap]
    module.generation_config = _plain_generation(module.config)
    return Start(module, tokenizer, name)


def from_scratch(texts: Iterable[str]) -> Start:
    """The paper's Transformer: six layers a side of width 512, with learned positions."""
    backend = tokenizers.ByteLevelBPETokenizer()
    backend.train_from_iterator(texts, _SCRATCH_VOCABULARY, show_progress=False, special_tokens=["<pad>", "</s>"])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(backend.to_str()), pad_token="<pad>", eos_token="</s>"
    )
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.AutoConfig.for_model(
        "bart", vocab_size=len(tokenizer) + MARKS, d_model=512, max_position_embeddings=256,
        dropout=0.2, attention_dropout=0.1, activation_function="relu",
        pad_token_id=0, bos_token_id=1, eos_token_id=1, decoder_start_token_id=1, forced_eos_token_id=None,
        **{f"{side}_{part}": size for side in ("encoder", "decoder") for part, size in sizes.items()},
    )  # fmt: skip
    module = transformers.AutoModelForSeq2SeqLM.from_config(config)
    module.generation_config = _plain_generation(config)
    return Start(module, tokenizer, "scratch")


def _plain_generation(config: transformers.PreTrainedConfig) -> transformers.GenerationConfig:
    """No forced token: the script says what comes first."""
    names = ("decoder_start_token_id", "eos_token_id", "pad_token_id")
    return transformers.GenerationConfig(**{name: getattr(config, name) for name in names})


def _spells_exactly(tokenizer: transformers.PreTrainedTokenizerBase) -> bool:
    return tokenizer.decode(plain_tokens(tokenizer, _PROBE), clean_up_tokenization_spaces=False) == _PROBE


def _with_bytes(tokenizer: transformers.PreTrainedTokenizerFast) -> transformers.PreTrainedTokenizerFast:
    """T5's tokenizer drops line breaks, lacks some characters, and puts a space before every text."""
    parts = json.loads(tokenizer.backend_tokenizer.to_str())
    if parts["model"]["type"] != "Unigram":
        return tokenizer
    parts["model"]["vocab"] += [[f"<0x{byte:02X}>", -100.0] for byte in range(256)]
    parts["model"]["byte_fallback"] = True
    backend, decoders = tokenizers.Tokenizer.from_str(json.dumps(parts)), tokenizers.decoders
    backend.normalizer = None
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="never")
    backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **tokenizer.special_tokens_map)
