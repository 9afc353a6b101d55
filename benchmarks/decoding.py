"""Prompted decoding in float32 on SATS test analogies, beside transformers' `generate` and CTranslate2."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
from ctranslate2.converters import TransformersConverter

from analogon.data.named import read_named
from analogon.data.sample import sample, spell_out
from analogon.generators.decoding import Decoder, Request, Sampling
from analogon.generators.prompted import Prompted, PromptedModel
from analogon.generators.protocol import Premises
from analogon.models import hub
from analogon.models.language import load_language_model
from benchmarks.measure import Result, command, timed

BATCH = 32
SAMPLED, GREEDY = Sampling(), Sampling(greedy=True)
PEER = f"`generate`, sorted batches of {BATCH}"

Tokens = list[list[int]]


ARROW = "{a} -> {b}\n{c} ->"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def run() -> Iterator[Result]:
    yield from encoder_decoder()
    yield from causal(SMOL, None, ARROW)
    # Nothing was tuned on this model or this prompt.
    yield from causal("openai-community/gpt2", "Continue the pattern.\nOld: {a}\nNew: {b}\nOld: {c}\nNew:")
    yield guided()


def encoder_decoder(name: str = "google/flan-t5-base", size: int = 96, limit: int = 200) -> list[Result]:
    folder = hub.download(name)
    model, tokenizer, prompts = _prepare(folder, size)
    ours = partial(_ours, Decoder(model))
    with tempfile.TemporaryDirectory() as converted:
        TransformersConverter(str(folder)).convert(converted, force=True)
        translator = ctranslate2.Translator(
            converted, compute_type="float32", intra_threads=torch.get_num_threads()
        )
    peers: dict[str, Callable[[Tokens, Sampling, int], Tokens]] = {
        PEER: partial(_generate, model),
        "CTranslate2, float32": partial(_translate, translator, tokenizer),
    }
    few = prompts[:: size // 8]
    greedy = ours(few, GREEDY, 40)
    seconds, written = timed(lambda: ours(prompts, SAMPLED, limit))
    results = []
    for (peer, decode), target in zip(peers.items(), (3, 2), strict=True):
        assert decode(few, GREEDY, 40) == greedy, f"{peer} gives other greedy outputs"
        peer_seconds, theirs = timed(partial(decode, prompts, SAMPLED, limit))
        note = f"{_mean_length(written)} and {_mean_length(theirs)} new tokens each; {len(few)} greedy outputs equal"
        results.append(Result(f"Sample {size} answers, {name}", seconds, peer, peer_seconds, target, note))
    return results


def causal(name: str, *templates: str | None, size: int = 32, limit: int = 32) -> Iterator[Result]:
    """None is the built-in prompt, with its long opening."""
    folder = hub.download(name)
    with tempfile.TemporaryDirectory() as converted:
        TransformersConverter(str(folder)).convert(converted, force=True)
        cores = torch.get_num_threads()
        engines = {
            (workers, batch): ctranslate2.Generator(
                converted, compute_type="float32", inter_threads=workers, intra_threads=cores // workers
            )
            for workers, batch in ((1, BATCH), (cores, BATCH // 4))
        }
        for template in templates:
            if template:
                Path(converted, "prompt.txt").write_text(template)
            model, tokenizer, prompts = _prepare(folder, size, template and f"{converted}/prompt.txt")
            decoder = Decoder(model)
            seconds, written = timed(partial(_ours, decoder, prompts, GREEDY, limit))
            times = {}
            for setting, engine in engines.items():
                times[setting], theirs = timed(
                    partial(_continue, engine, setting[1], tokenizer, prompts, limit)
                )
                assert written == theirs, "CTranslate2 gives other greedy outputs"
            workers, batch = best = min(times, key=times.__getitem__)
            work = f"{size} greedy answers of {limit} tokens, {name}, {_opening(prompts)} shared tokens"
            note = f"{workers} at once, batches of {batch}; outputs equal"
            yield Result(work, seconds, "CTranslate2 with `static_prompt`", times[best], 2, note)


def _opening(prompts: Tokens) -> int:
    columns = zip(*(tokens[:-1] for tokens in prompts), strict=False)
    return len(list(takewhile(lambda each: len(set(each)) == 1, columns)))


def _continue(engine: Any, batch: int, tokenizer: Any, prompts: Tokens, limit: int) -> Tokens:
    shared, names = _opening(prompts), tokenizer.convert_ids_to_tokens
    options = {"max_batch_size": batch, "max_length": limit, "include_prompt_in_result": False}
    opening = names(prompts[0][:shared]) or None
    results = engine.generate_batch(
        [names(each[shared:]) for each in prompts], static_prompt=opening, **options
    )
    return [each.sequences_ids[0] for each in results]


def guided(name: str = SMOL, size: int = 32) -> Result:
    """It has no peer, so it stands beside the method that it replaces."""
    hub.download(name)
    with tempfile.TemporaryDirectory() as folder:
        generate = partial(command, Path(folder), "generate", "sats", "--sample", str(size), "--generator")
        (seconds, _), (prompted, _) = (timed(partial(generate, each)) for each in (f"guided:{name}", name))
    return Result(
        f"{size} `guided:` answers as a command, {name}", seconds, "the same model, prompted", prompted
    )


def _prepare(folder: Path, size: int, prompt: str | None = None) -> tuple[Any, Any, Tokens]:
    model, tokenizer = load_language_model(folder, torch.device("cpu"))
    asker = Prompted(
        PromptedModel(model=str(folder), prompt=prompt, chat=False if prompt else None), model, tokenizer
    )
    test = read_named("sats").select("test")
    prompts = [asker.prompt(Premises(q.a, q.b, q.c)) for q in spell_out(test, sample(test, size, seed=0))]
    return model, tokenizer, sorted(prompts, key=len)


def _ours(decoder: Decoder, prompts: Tokens, sampling: Sampling, limit: int) -> Tokens:
    return [each.tokens for each in decoder.decode([Request(tokens) for tokens in prompts], sampling, limit)]


def _generate(model: Any, prompts: Tokens, sampling: Sampling, limit: int) -> Tokens:
    torch.manual_seed(0)
    options = (
        {} if sampling.greedy else {"do_sample": True, "eta_cutoff": sampling.eta, "top_k": sampling.top_k}
    )
    end, seq2seq, written = model.generation_config.eos_token_id, model.config.is_encoder_decoder, []
    pad = partial(
        torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="right" if seq2seq else "left"
    )
    for start in range(0, len(prompts), BATCH):
        rows = [torch.tensor(tokens) for tokens in prompts[start : start + BATCH]]
        ids, mask = pad(rows), pad([torch.ones_like(row) for row in rows])
        out = model.generate(input_ids=ids, attention_mask=mask, max_new_tokens=limit, **options)
        written += [
            row[: [*row, end].index(end)] for row in out[:, 1 if seq2seq else ids.shape[1] :].tolist()
        ]
    return written


def _translate(translator: Any, tokenizer: Any, prompts: Tokens, sampling: Sampling, limit: int) -> Tokens:
    """CTranslate2 has no η-sampling, so it samples among the top k alone."""
    ctranslate2.set_random_seed(0)
    results = translator.translate_batch(
        [tokenizer.convert_ids_to_tokens(tokens) for tokens in prompts],
        max_batch_size=BATCH,
        beam_size=1,
        sampling_topk=1 if sampling.greedy else sampling.top_k,
        max_decoding_length=limit,
    )
    return [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]


def _mean_length(written: Tokens) -> int:
    return round(np.mean([len(tokens) for tokens in written]))
