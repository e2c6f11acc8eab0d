"""Put a network through everything that decoding asks of it, beside the transformers model that it stands for."""

import torch

import toys
from typica.models.network import CHUNK, Context


def make_contexts(lengths, has_encoder):
    generator = torch.Generator().manual_seed(0)
    rows = [torch.randint(1, toys.VOCAB, (length,), generator=generator).tolist() for length in lengths]
    return [Context([toys.END], row) if has_encoder else Context(row, []) for row in rows]


def logits_of_both(network, module):
    """Those of transformers, one sequence at a time, and those of the network: [positions, vocab] each."""
    contexts = make_contexts([1, 9, 9, 37], module.config.is_encoder_decoder)
    rows, expected, found = network.start(contexts, rows=7, steps=4), [], []
    for step, order in enumerate([[3, 0, 0, 1, 2, 3, 3], [5, 2, 1, 3, 4, 0, 0], [6, 1, 0, 3, 3], [4, 1]]):
        found.append(rows.logits.clone())
        expected += [toys.reference_logits(module, context) for context in contexts]
        tokens = 10 * step + torch.arange(len(order))
        rows.select(torch.tensor(order))
        rows.step(tokens)
        chosen = zip((contexts[row] for row in order), tokens.tolist(), strict=True)
        contexts = [Context([*context.tokens, token], context.source) for context, token in chosen]
    found.append(rows.logits.clone())
    expected += [toys.reference_logits(module, context) for context in contexts]

    texts = [context.tokens for context in make_contexts([CHUNK + 20, 3], has_encoder=False)]
    whole = [Context(context.tokens + text, context.source) for context, text in zip(contexts, texts, strict=True)]
    found += [reading.logits for reading in network.read(whole, [len(text) + 1 for text in texts])]
    expected += [toys.reference_logits(module, *pair) for pair in zip(contexts, texts, strict=True)]
    assert max(map(len, found)) <= CHUNK
    return torch.cat(expected), torch.cat(found)
