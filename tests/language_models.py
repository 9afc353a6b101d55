"""Tiny random language models, and a short way to run the generation stages."""

import pyarrow.parquet as pq
import torch
import transformers

import analogon
from analogon.config.schema import parse_config
from analogon.generators.registry import GENERATORS
from analogon.models import hub
from analogon.store.store import Store
from analogon.sweep import plan as planning

FLAN = "google/flan-t5-small"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = 1

_T5 = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 3, "decoder_start_token_id": 0}
_CAUSAL = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}
_BART = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")}
ARCHITECTURES = {
    "flan": ("T5", _T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "t5": ("T5", _T5),
    "bart": ("Bart", _BART | {"d_model": 16, "forced_eos_token_id": None}),
    "gpt2": ("GPT2", {"n_embd": 16, "n_layer": 2, "n_head": 2}),
    "llama": ("Llama", _CAUSAL),
    "sliding": ("Mistral", _CAUSAL | {"sliding_window": 5}),
    "mamba": ("Mamba", {"hidden_size": 16, "num_hidden_layers": 2, "state_size": 4}),
}
_MAMBA = _CAUSAL | {"mamba_n_heads": 4, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 8}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2}
_LINEAR = {
    f"linear_{name}": 2 for name in ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim")
}
_LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
# Each keeps its positions or its state in a way of its own.
OTHERS = {
    "bamba": ("Bamba", _MAMBA | {"attn_layer_indices": [1]}),
    "falcon-h1": ("FalconH1", _MAMBA | {"mamba_d_ssm": 32, "head_dim": 8}),
    "jamba": ("Jamba", _CAUSAL | _EXPERTS | {"attn_layer_period": 2, "attn_layer_offset": 1}),
    "lfm2": ("Lfm2", _CAUSAL | {"layer_types": ["conv", "full_attention"]}),
    "qwen3.5": ("Qwen3_5Text", _CAUSAL | _LINEAR | {"layer_types": ["linear_attention", "full_attention"]}),
    "mamba2": (
        "Mamba2",
        {
            "hidden_size": 16,
            "num_hidden_layers": 2,
            "num_heads": 4,
            "head_dim": 8,
            "n_groups": 1,
            "state_size": 4,
            "chunk_size": 8,
        },
    ),
    "gemma2": ("Gemma2", _CAUSAL | {"head_dim": 8, "sliding_window": 5}),
    "mixtral": ("Mixtral", _CAUSAL | {"num_local_experts": 4}),
    "bloom": ("Bloom", {"hidden_size": 16, "n_layer": 2, "n_head": 2}),
    "mpt": ("Mpt", {"d_model": 16, "n_layers": 2, "n_heads": 2}),
    "opt": ("OPT", {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "ffn_dim": 24}),
    "neo": (
        "GPTNeo",
        {
            "hidden_size": 16,
            "num_layers": 2,
            "num_heads": 2,
            "window_size": 5,
            "attention_types": [[["global", "local"], 1]],
        },
    ),
    "mt5": ("MT5", _T5),
    "switch": (
        "SwitchTransformers",
        _T5 | {"num_decoder_layers": 2, "num_sparse_encoder_layers": 1, "num_sparse_decoder_layers": 1},
    ),
}
# With gpt2 and llama, those that `CausalStepper` takes.
_GROUPED = _CAUSAL | {"num_attention_heads": 4, "num_key_value_heads": 2}
OTHERS |= {
    "mistral": ("Mistral", _GROUPED | {"sliding_window": None}),
    "qwen2": ("Qwen2", _GROUPED),
    "qwen3": ("Qwen3", _GROUPED | {"head_dim": 8}),
    "gpt_neox": ("GPTNeoX", _CAUSAL | {"num_key_value_heads": None}),
    "gemma": ("Gemma", _GROUPED | {"head_dim": 8}),
    "granite": ("Granite", _GROUPED | {"attention_multiplier": 0.3, "logits_scaling": 2.0}),
    "olmo2": ("Olmo2", _GROUPED),
    "phi": ("Phi", _CAUSAL),
    "smollm3": ("SmolLM3", _GROUPED | {"no_rope_layer_interval": 2}),
}
REFUSED = {
    "roberta": ("Roberta", _CAUSAL | {"is_decoder": True}),
    "minimax": ("MiniMax", _CAUSAL | {"head_dim": 8}),
    "rwkv": ("Rwkv", {"hidden_size": 16, "num_hidden_layers": 2}),
    "longrope": ("Phi3", _CAUSAL | {"original_max_position_embeddings": 12, "rope_parameters": _LONG_ROPE}),
}


def tiny(architecture, vocabulary=16):
    """Its weights are large enough for its outputs to vary with its input, and to end at different lengths."""
    name, sizes = (ARCHITECTURES | OTHERS | REFUSED)[architecture]
    config = getattr(transformers, f"{name}Config")(
        vocab_size=vocabulary, eos_token_id=END, pad_token_id=0, bos_token_id=2, **sizes
    )
    kind = "Seq2SeqLM" if config.is_encoder_decoder else "CausalLM"
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModelFor{kind}").from_config(config).eval()
    head = model.get_output_embeddings()
    head.weight = torch.nn.Parameter(head.weight.clone())
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.5)
    return model


def tokenizer_of(name):
    return transformers.AutoTokenizer.from_pretrained(hub.pinned(name, "main"))


def save_tiny_flan(folder):
    """It writes only the first few hundred tokens of Flan-T5's vocabulary, and reads the rest as unknown."""
    pieces = tokenizer_of(FLAN).convert_ids_to_tokens(range(300))
    transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0).save_pretrained(folder)
    tiny("flan", len(pieces)).save_pretrained(folder)
    return folder


def plan(model, data="starter", split="all", sample=None, seed=0, live=None, device="cpu", **settings):
    """The stage that scores it."""
    generator = {"model": str(model), **settings} if live is None else GENERATORS.holding(live, model)
    sweep = {"datasets": [str(data)], "generators": ["G"], "split": split, "sample": sample, "seeds": [seed]}
    config = parse_config({"device": device, "generators": {"G": generator}, "sweeps": [sweep]})
    return planning.plan(config).cells[0].stage


def solve(a, b, c, **settings):
    return analogon.solve(a, b, c, generator=settings, device="cpu")["answer"][0].as_py()


def raw_outputs(results, score):
    """What the shards of a planned score wrote, in the order of the analogies."""
    shards = [Store(results).get(shard) for shard in score.shards]
    rows = [row for shard in shards for row in pq.read_table(shard.path / "outputs.parquet").to_pylist()]
    return [row["output"] for row in sorted(rows, key=lambda row: row["analogy"])]


def table(stored, name="rows"):
    return pq.read_table(stored.path / f"{name}.parquet").to_pylist()
