"""The architectures that the lean forward pass runs: which configurations fit, and where their weights are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from typica.models.lean.arrays import Floats
from typica.models.lean.attention import HEAD_UNIT
from typica.models.lean.encoder_decoder import CrossAttention
from typica.models.lean.forward import Head, Layers
from typica.models.lean.linear import Linear
from typica.models.lean.rowwise import GATED_SILU, GELU, TANH_GELU, Norm
from typica.models.lean.weights import Packer

_WIDTH_UNIT = 32


@dataclass(frozen=True)
class Encoder:
    layers: Layers
    positions: Floats
    cross: CrossAttention  # the decoder's


@dataclass(frozen=True)
class Blueprint:
    layers: Layers
    embedding: Head
    head: Head
    vocab: int
    key_heads: int
    head_width: int
    learned_positions: Floats | None = None  # [window, width]
    rotary_frequencies: Floats | None = None  # [head width / 2]
    rotary_gain: float = 1.0
    embedding_gain: float = 1.0
    encoder: Encoder | None = None


def _head_width(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


def _gpt2_fits(config: Any) -> bool:
    return bool(
        config.activation_function in ("gelu_new", "gelu_pytorch_tanh")
        and (config.n_inner or 0) % _WIDTH_UNIT == 0
        and config.scale_attn_weights
        and not config.scale_attn_by_inverse_layer_idx
    )


def _gpt2(config: Any, packer: Packer) -> Blueprint:
    count, width, inner = config.n_layer, config.n_embd, config.n_inner or 4 * config.n_embd
    embedding, head = packer.vocabulary("wte", config.vocab_size, width, tied=config.tie_word_embeddings)
    norm = {"width": width, "centres": True, "epsilon": config.layer_norm_epsilon}
    layers = Layers(
        attention_norm=packer.norm(["h.{}.ln_1"], count, **norm),
        queries_keys_values=packer.linear({"h.{}.attn.c_attn": 3 * width}, count, width, transposed=True),
        head_norm=packer.norm([], count, **norm),
        attention_out=packer.linear({"h.{}.attn.c_proj": width}, count, width, transposed=True),
        feed_forward_norm=packer.norm(["h.{}.ln_2"], count, **norm),
        up=packer.linear({"h.{}.mlp.c_fc": inner}, count, width, transposed=True),
        activation=TANH_GELU,
        down=packer.linear({"h.{}.mlp.c_proj": width}, count, inner, transposed=True),
        outer_norm=packer.norm(["ln_f"], 1, **norm),
    )
    positions = packer.table("wpe.weight", config.n_positions, width)
    return Blueprint(layers, embedding, head, config.vocab_size, config.n_head, _head_width(config), positions)


def _llama_fits(config: Any) -> bool:
    return bool(
        config.hidden_act == "silu"
        and config.intermediate_size % _WIDTH_UNIT == 0
        and config.num_attention_heads % config.num_key_value_heads == 0
        and config.rope_parameters.get("rope_type") in ("default", "linear", "llama3", "yarn")
        and config.rope_parameters.get("partial_rotary_factor", 1) == 1
        and (getattr(config, "sliding_window", None) or config.max_position_embeddings)
        >= config.max_position_embeddings
    )


def _rotary(config: Any) -> tuple[Floats, float]:
    kind, width = config.rope_parameters["rope_type"], _head_width(config)
    if kind == "default":
        exponents = torch.arange(0, width, 2, dtype=torch.float32) / width
        return (1 / config.rope_parameters["rope_theta"] ** exponents).numpy(), 1.0
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    frequencies, gain = ROPE_INIT_FUNCTIONS[kind](config)
    return frequencies.numpy(), gain


def _llama(config: Any, packer: Packer) -> Blueprint:
    count, width, inner = config.num_hidden_layers, config.hidden_size, config.intermediate_size
    key_heads, head_width = config.num_key_value_heads, _head_width(config)
    queries, keys = config.num_attention_heads * head_width, key_heads * head_width
    embedding, head = packer.vocabulary("embed_tokens", config.vocab_size, width, tied=config.tie_word_embeddings)
    attention, mlp = "layers.{}.self_attn.", "layers.{}.mlp."
    projections = {attention + "q_proj": queries, attention + "k_proj": keys, attention + "v_proj": keys}
    head_norms = [attention + "q_norm", attention + "k_norm"] if config.model_type == "qwen3" else []
    norm = {"centres": False, "epsilon": config.rms_norm_eps}
    layers = Layers(
        attention_norm=packer.norm(["layers.{}.input_layernorm"], count, width, **norm),
        queries_keys_values=packer.linear(projections, count, width),
        head_norm=packer.norm(head_norms, count, head_width, **norm),
        attention_out=packer.linear({attention + "o_proj": width}, count, queries),
        feed_forward_norm=packer.norm(["layers.{}.post_attention_layernorm"], count, width, **norm),
        up=packer.linear({mlp + "gate_proj": inner, mlp + "up_proj": inner}, count, width),
        activation=GATED_SILU,
        down=packer.linear({mlp + "down_proj": width}, count, inner),
        outer_norm=packer.norm(["norm"], 1, width, **norm),
    )
    return Blueprint(layers, embedding, head, config.vocab_size, key_heads, head_width, None, *_rotary(config))


def _bart_fits(config: Any) -> bool:
    return bool(
        config.is_encoder_decoder
        and config.tie_word_embeddings
        and config.activation_function == "gelu"
        and config.encoder_attention_heads == config.decoder_attention_heads
        and config.encoder_ffn_dim % _WIDTH_UNIT == config.decoder_ffn_dim % _WIDTH_UNIT == 0
    )


def bart_norm(packer: Packer, name: str, count: int, width: int) -> Norm:
    return packer.norm([name] if name else [], count, width, centres=True, epsilon=1e-5)


def _squares(packer: Packer, prefix: str, names: str, count: int, width: int) -> Linear:
    return packer.linear({f"{prefix}.{name}_proj": width for name in names.split()}, count, width)


def bart_stack(packer: Packer, side: str, count: int, width: int, inner: int, window: int) -> tuple[Layers, Floats]:
    """An encoder's or a decoder's layers, and its positions."""
    layer = side + ".layers.{}."
    layers = Layers(
        attention_norm=bart_norm(packer, layer + "self_attn_layer_norm", count, width),
        queries_keys_values=_squares(packer, layer + "self_attn", "q k v", count, width),
        head_norm=bart_norm(packer, "", count, width),
        attention_out=_squares(packer, layer + "self_attn", "out", count, width),
        feed_forward_norm=bart_norm(packer, layer + "final_layer_norm", count, width),
        up=packer.linear({layer + "fc1": inner}, count, width),
        activation=GELU,
        down=packer.linear({layer + "fc2": width}, count, inner),
        outer_norm=bart_norm(packer, f"{side}.layernorm_embedding", 1, width),
    )
    return layers, packer.table(f"{side}.embed_positions.weight", window + 2, width)[2:]  # BART's count from 2


def bart_cross(packer: Packer, side: str, count: int, width: int) -> CrossAttention:
    attention = side + ".layers.{}.encoder_attn"
    projections = (_squares(packer, attention, names, count, width) for names in ("q", "k v", "out"))
    return CrossAttention._make([*projections, bart_norm(packer, attention + "_layer_norm", count, width)])


def _bart(config: Any, packer: Packer) -> Blueprint:
    width, vocab, count, window = (
        config.d_model,
        config.vocab_size,
        config.decoder_layers,
        config.max_position_embeddings,
    )
    shared = "shared" if "shared.weight" in packer.tensors else "decoder.embed_tokens"
    embedding, head = packer.vocabulary(shared, vocab, width, tied=True)
    if "final_logits_bias" in packer.tensors:
        head.centred.biases[0, :vocab] = packer.table("final_logits_bias", 1, vocab)[0]
    reading = bart_stack(packer, "encoder", config.encoder_layers, width, config.encoder_ffn_dim, window)
    encoder = Encoder(*reading, bart_cross(packer, "decoder", count, width))
    layers, positions = bart_stack(packer, "decoder", count, width, config.decoder_ffn_dim, window)
    heads, gain = config.decoder_attention_heads, width**0.5 if config.scale_embedding else 1.0
    return Blueprint(
        layers, embedding, head, vocab, heads, width // heads, positions, embedding_gain=gain, encoder=encoder
    )


_FAMILIES: dict[str, tuple[Callable[[Any], bool], Callable[[Any, Packer], Blueprint]]] = {
    "bart": (_bart_fits, _bart),
    "gpt2": (_gpt2_fits, _gpt2),
    **dict.fromkeys(("llama", "mistral", "qwen2", "qwen3"), (_llama_fits, _llama)),
}


def fits(config: Any) -> bool:
    """Whether the lean forward pass computes exactly this model."""
    return (
        config.model_type in _FAMILIES
        and not getattr(config, "quantization_config", None)
        and config.hidden_size % _WIDTH_UNIT == 0
        and _head_width(config) % HEAD_UNIT == 0
        and _FAMILIES[config.model_type][0](config)
    )


def blueprint(config: Any, packer: Packer) -> Blueprint:
    return _FAMILIES[config.model_type][1](config, packer)
