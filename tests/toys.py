"""Small stand-ins for models: a lookup table, a byte tokenizer and tiny random transformers."""

import random
import zlib
from collections import Counter
from functools import cache

import tokenizers
import torch
import transformers

from typica.models.codec import Codec
from typica.models.model import Model
from typica.models.network import CHUNK, Reading
from typica.models.special import SpecialTokens

END = 0
MERGES = [("E", "N"), ("D", "!"), ("Ġ", "c"), ("Ġc", "a"), ("Ġca", "t"), ("n", "i"), ("ni", "n"), ("nin", "e")]
VOCAB = 1 + 256 + len(MERGES)
TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}{{ '<reply>' if add_generation_prompt }}"


def byte_tokenizer(**options):
    pieces = ["<end>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
    return _tokenizer(pieces, MERGES, **options)


def letter_tokenizer(letters):
    """Token 0 ends a text, and the letters, or longer pieces, count from 1."""
    return _tokenizer(["<end>", *(letter.replace(" ", "Ġ") for letter in letters)], [])


def _tokenizer(pieces, merges, **options):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({piece: id for id, piece in enumerate(pieces)}, merges))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>", **options)


class Table:
    """A network whose logits are any function of the tokens so far."""

    def __init__(self, lookup):
        self.lookup, self.started = lookup, []

    def start(self, contexts, *, rows, steps, states=False):
        self.started.append((len(contexts), rows))
        return TableRows(self.lookup, [tuple(context.tokens) for context in contexts])

    def read(self, contexts, counts, *, states=False):
        for (tokens, *_), count in zip(contexts, counts, strict=True):
            ends = range(len(tokens) - count + 1, len(tokens) + 1)
            for logits in torch.stack([self.lookup(tuple(tokens[:end])) for end in ends]).split(CHUNK):
                yield Reading(logits, logits.clone() if states else None)

    def bytes_for(self, context, *, rows, steps):
        return len(context.tokens) + rows * steps


class TableRows:
    def __init__(self, lookup, sequences):
        self.lookup, self.sequences, self.fresh = lookup, sequences, slice(None)

    @property
    def states(self):
        """The logits stand in for them."""
        ends = (range(1, len(sequence) + 1)[self.fresh] for sequence in self.sequences)
        return [
            torch.stack([self.lookup(row[:end]) for end in own]) for row, own in zip(self.sequences, ends, strict=True)
        ]

    @property
    def logits(self):
        return torch.stack([self.lookup(sequence) for sequence in self.sequences])

    def step(self, tokens):
        self.fresh = slice(-1, None)
        self.sequences = [(*sequence, token) for sequence, token in zip(self.sequences, tokens.tolist(), strict=True)]

    def select(self, rows):
        self.sequences = [self.sequences[row] for row in rows.tolist()]


def table_model(lookup, tokenizer=None, *, window=1024, **special):
    tokenizer = tokenizer or byte_tokenizer()
    codec = Codec(tokenizer, name="toy", vocab=len(tokenizer), start=END, has_encoder=False)
    special = SpecialTokens(**{"start": END, "ends": (END,), **special})
    return Model("toy", torch.device("cpu"), "float32", window, Table(lookup), codec, special)


def random_lookup(vocab=VOCAB, *, seed=0, spread=1.5):
    """Every sequence has logits of its own."""

    @cache
    def lookup(tokens):
        generator = torch.Generator().manual_seed(zlib.crc32(repr((seed, tokens)).encode()))
        return torch.randn(vocab, generator=generator) * spread

    return lookup


def reciting(*pieces):
    """A model that follows a prompt of one token with these tokens, or texts, and then ends."""
    tokenizer = byte_tokenizer()
    script = [token for piece in pieces for token in (tokenizer.encode(piece) if isinstance(piece, str) else [piece])]
    return table_model(lambda tokens: 50.0 * torch.eye(VOCAB)[[*script, END][min(len(tokens) - 1, len(script))]])


def tiny(kind, **changes):
    """A random model of any architecture, with weights large enough for every part to matter."""
    known = transformers.AutoConfig.for_model(kind)
    sizes = {
        "vocab_size": VOCAB, "hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2,
        "num_key_value_heads": 1, "head_dim": 64, "intermediate_size": 160, "ffn_dim": 160, "word_embed_proj_dim": 128,
        "max_position_embeddings": 512, "bos_token_id": END, "eos_token_id": END, "pad_token_id": END,
        "decoder_layers": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 160, "decoder_ffn_dim": 192,
        "num_decoder_layers": 2, "d_ff": 160, "d_kv": 64,
    }  # fmt: skip
    derived = {name for name in sizes if isinstance(getattr(type(known), name, None), property)}
    sizes = {name: size for name, size in sizes.items() if hasattr(known, name) and name not in derived}
    if known.is_encoder_decoder:
        sizes |= {"decoder_start_token_id": END, "forced_eos_token_id": None}
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    auto = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        module = auto.from_config(config).eval()
        for weight in [*module.parameters(), getattr(module, "final_logits_bias", torch.zeros(0))]:
            weight += 0.05 * torch.randn_like(weight)
    return module


def save(module, folder, **options):
    module.save_pretrained(folder, **options)
    byte_tokenizer(chat_template=TEMPLATE).save_pretrained(folder)
    return folder


@torch.no_grad()
def reference_logits(module, context, following=()):
    """transformers' own logits after the context, and after each following token."""
    ids = torch.tensor([[*context.tokens, *following]])
    inputs = (
        {"input_ids": torch.tensor([context.source]), "decoder_input_ids": ids}
        if context.source
        else {"input_ids": ids}
    )
    return module(**inputs).logits[0, len(context.tokens) - 1 :]


def mean_divergence(truth, estimate):
    """Mean KL in nats, from two sets of logits."""
    truth, estimate = truth.double().log_softmax(-1), estimate.double().log_softmax(-1)
    return float((truth.exp() * (truth - estimate)).sum(-1).mean())


def sentences(count, seed=0):
    """Prose of a kind, which no two seeds share."""
    rng = random.Random(seed)
    words = ["cat", "nine", "river", "went", "under", "a", "the", "grey", "boat", "slowly", "café"]
    return " ".join(" ".join(rng.choices(words, k=rng.randint(3, 7))).capitalize() + "." for _ in range(count))


@cache
def speller(order=5):
    """A model that has counted the tokens of `sentences`, and so writes such prose letter by letter."""
    tokens, counts = byte_tokenizer().encode("\n\n".join(sentences(6, seed) for seed in range(200))), {}
    for end in range(len(tokens)):
        for start in range(max(end - order, 0), end + 1):
            counts.setdefault(tuple(tokens[start:end]), Counter())[tokens[end]] += 1

    @cache
    def after(history):
        seen = counts.get(history, {})
        own = torch.zeros(VOCAB).index_put(
            [torch.tensor(list(seen), dtype=int)], torch.tensor([*seen.values()]).float()
        )
        return (own + 0.1 * (after(history[1:]) if history else 1 / VOCAB)) / (own.sum() + 0.1)

    return table_model(lambda tokens: after(tokens[-order:]).log())
