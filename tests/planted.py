"""Tasks that a tiny model can learn in seconds."""

import itertools

import numpy as np
import torch

from analogon.data.analogies import SetBuilder

NOUNS = ["cats", "dogs", "owls", "bees", "rats", "elks"]
VERBS = ["eat", "run", "nap", "dig", "hum", "fly"]
ENDINGS = ["today", "again"]


def sentence_rows():
    """(relation, split, a, b): b is a and its relation's ending. No a is in two splits."""
    for (n, noun), (v, verb), ending in itertools.product(enumerate(NOUNS), enumerate(VERBS), ENDINGS):
        split = {0: "validation", 1: "test"}.get((n + v) % 6, "train")
        yield f"{ending}-{split}", split, f"{noun} {verb}", f"{noun} {verb} {ending}"


def sentence_set():
    builder = SetBuilder()
    for (name, split), rows in itertools.groupby(sorted(sentence_rows()), lambda row: row[:2]):
        builder.add_pairs(name, [(a, [b]) for *_, a, b in rows], split=split)
    return builder.build()


def write_sentence_set(path):
    path.write_text("\n".join(map("\t".join, [("relation", "split", "a", "b"), *sentence_rows()])))
    return path


def save_tiny_t5(folder):
    """A random T5 laid out as Flan-T5 is, with an output layer of its own."""
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    pieces = ["<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in NOUNS + VERBS + ENDINGS)]
    tokenizer = T5Tokenizer(vocab=[(piece, -1.0) for piece in [*pieces, "<extra_id_0>"]], extra_ids=1)
    config = T5Config(
        vocab_size=len(tokenizer),
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=1,
        num_decoder_layers=2,
        num_heads=4,
        dropout_rate=0.0,
        feed_forward_proj="gated-gelu",
        tie_word_embeddings=False,
        decoder_start_token_id=0,
    )
    torch.manual_seed(0)
    model = T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 8)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def vector_set(width=12, pairs=8, relations=(150, 3, 3), warp=0.0):
    """Relations that each add their own offset, and vectors for their texts, bent by `warp`."""
    random, builder, vectors = np.random.default_rng(0), SetBuilder(), []
    for split, count in zip(("train", "validation", "test"), relations, strict=True):
        for number in range(count):
            name, offset = f"{split}-{number}", random.normal(size=width)
            builder.add_pairs(name, [(f"{name} a{n}", [f"{name} b{n}"]) for n in range(pairs)], split=split)
            for first in random.normal(size=(pairs, width)):
                vectors += [first, first + offset]
    vectors = np.array(vectors, dtype=np.float32)
    vectors[:, width // 2 :] += warp * np.abs(vectors[:, : width // 2])
    return builder.build(), vectors
