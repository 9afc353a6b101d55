"""Planning generation: `generate` shards that keep raw outputs, and a cheap `score` over them."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from analogon.errors import AnalogonError, unknown
from analogon.generators import guided, prompt
from analogon.generators.plain import COPIES
from analogon.models.trained import read_card
from analogon.notes import note
from analogon.pipeline.artefact import CHEAP, Artefact
from analogon.pipeline.digests import Local
from analogon.pipeline.generation_settings import GUIDED, GeneratorSettings, plain_url
from analogon.pipeline.sources import ModelSource, plan_factory, plan_model
lazy from analogon.evaluation.text_answers import parse_answer
lazy from analogon.pipeline.store import Store

__all__ = ["GeneratorSettings", "plan_generation", "plan_scoring", "plan_wordnet", "solve"]

# Raise it when the same settings would give other outputs.
VERSION = "1"

_SNAPSHOT = re.compile(r"openai:(ft:.+|.+-\d{4}-\d\d-\d\d)")
_GENERATE = "analogon.pipeline.generation_shards"
_SCORE = "analogon.pipeline.generation_scores"


def plan_generation(
    data: Artefact,
    settings: GeneratorSettings,
    split: str | None,
    sample: int | None,
    seed: int,
    device: str,
    source: ModelSource | None = None,
    live: object | None = None,
) -> Artefact:
    """The scores of a generator. `source` is a model that a stage trains, and `live` one in memory."""
    if sample is not None and sample < 1:
        raise AnalogonError(f"A sample of {sample} analogies is too small. Ask for 1 or more.")
    keyed, source, hints = _plan_generator(settings, seed, device, source, live)
    shards = {
        f"shard{shard}": Artefact(
            "generate",
            source.slug if settings.shards == 1 else f"{source.slug}-{shard + 1}-of-{settings.shards}",
            f"{_GENERATE}:generate",
            VERSION,
            keyed | {"split": split, "sample": sample, "shard": shard, "shards": settings.shards},
            {"data": data, **source.inputs},
            source.files,
            hints,
        )
        for shard in range(settings.shards)
    }
    scoring = {
        "split": split,
        "fitted": keyed["kind"] == "guided",
        "separator": settings.separator if "template" in keyed else None,
    }
    inputs = {"data": data, "wordnet": plan_wordnet(), **shards}
    return Artefact("score", source.slug, f"{_SCORE}:score_outputs", CHEAP, scoring, inputs)


def plan_scoring(data: Artefact, predictions_path: str | Path, split: str | None) -> Artefact:
    """The scores of answers that were made elsewhere."""
    file = Local.of(predictions_path)
    settings = {"split": split, "format": file.path.suffix.lower()}
    inputs = {"data": data, "wordnet": plan_wordnet()}
    return Artefact("score", "file", f"{_SCORE}:score_file", CHEAP, settings, inputs, {"predictions": file})


def plan_wordnet() -> Artefact:
    return Artefact("fetch", "wordnet", f"{_SCORE}:fetch_wordnet", "1")


def solve(
    a: str,
    b: str,
    c: str,
    settings: GeneratorSettings,
    seed: int = 0,
    device: str = "auto",
    live: object | None = None,
) -> str:
    """The generator's answer to a : b :: c : ?"""
    keyed, source, hints = _plan_generator(settings, seed, device, None, live)
    keyed["premises"] = [a, b, c]
    one = Artefact(
        "generate", "one", f"{_GENERATE}:generate_one", VERSION, keyed, source.inputs, source.files, hints
    )
    with tempfile.TemporaryDirectory() as results:
        facts = Store(Path(results), scratch=True).get(one).facts
    if facts["truncated"]:
        note("The reply was cut off at the length limit.")
    return parse_answer(facts["output"], settings.separator if "template" in keyed else None, a, b, c)[0]


def _plan_generator(
    settings: GeneratorSettings, seed: int, device: str, source: ModelSource | None, live: object | None
) -> tuple[dict[str, Any], ModelSource, dict[str, Any]]:
    """All that changes a generator's outputs, what it is made from, and how it is run."""
    if seed < 0:
        raise AnalogonError(f"The seed {seed} is negative. Give 0 or more.")
    named = {"kind": settings.kind, "model": settings.model, "seed": seed}
    if live is not None:
        return named | {"kind": "object", "id": id(live)}, ModelSource("object"), {"object": live}
    if source is not None or settings.kind == "local":
        return _plan_local(settings, seed, device, source)
    if settings.kind == "guided":
        return _plan_guided(settings, seed, device)
    if settings.kind == "served":
        keyed, hints = _plan_served(settings)
        return named | keyed, ModelSource(settings.model), hints
    if settings.kind == "factory":
        code, keyed = plan_factory(settings.model, settings.options)
        return named | keyed, code, {"device": device, "gpu": True, "gpus": 1}
    return named, ModelSource(settings.model), {}


def _plan_local(
    settings: GeneratorSettings, seed: int, device: str, source: ModelSource | None
) -> tuple[dict[str, Any], ModelSource, dict[str, Any]]:
    folder = Path(settings.model).expanduser()
    trained = source is not None or read_card(folder) is not None
    if (
        source is None
        and settings.model.startswith("copy-")
        and "/" not in settings.model
        and not folder.exists()
    ):
        raise unknown("baseline", settings.model, COPIES)
    precision = _precision(settings, device)
    sampling = settings.model_dump(include={"greedy"} if settings.greedy else {"eta", "top_k", "temperature"})
    keyed: dict[str, Any] = {"seed": seed, "sampling": sampling, "precision": precision}
    if not trained:
        keyed |= {"kind": "prompted", "chat": settings.chat, **_prompting(settings)}
    elif settings.prompt or settings.chat or settings.placement != "single" or precision == "4bit":
        raise AnalogonError(
            f"'{settings.model}' is a trained model: it takes no prompt, and runs whole on one device. "
            "Remove 'prompt', 'chat', 'placement' and 'precision: 4bit'."
        )
    else:
        keyed |= {"kind": "trained", "max_new_tokens": settings.max_new_tokens or 300}
    running = settings.model_dump(include={"batch_size", "placement", "gpus"})
    if precision != "float32":  # where rounding, and with it some answers, follows the shape of the batch
        keyed["running"] = running
    hints = running | settings.model_dump(include={"max_memory", "trusted"}) | {"device": device, "gpu": True}
    return keyed, source or plan_model(settings.model, settings.revision, settings.trusted), hints


def _plan_guided(
    settings: GeneratorSettings, seed: int, device: str
) -> tuple[dict[str, Any], ModelSource, dict[str, Any]]:
    precision = _precision(settings, device)
    keyed: dict[str, Any] = {"kind": "guided", "search": guided.VERSION, "seed": seed, "precision": precision}
    if precision != "float32":
        keyed["batch_size"] = settings.batch_size
    model = plan_model(settings.model.removeprefix(GUIDED), settings.revision, settings.trusted)
    source = ModelSource(
        f"guided-{model.slug}", model.inputs, model.files | {"guide": Local.of(guided.WEIGHTS)}
    )
    hints = settings.model_dump(include={"batch_size", "trusted"}) | {
        "device": device,
        "gpu": True,
        "gpus": 1,
    }
    return keyed, source, hints


def _precision(settings: GeneratorSettings, device: str) -> str:
    return settings.precision or ("bfloat16" if device == "cuda" else "float32")


def _plan_served(settings: GeneratorSettings) -> tuple[dict[str, Any], dict[str, Any]]:
    url, key = settings.base_url, settings.api_key_env
    # A config may come from anyone, so the server that it names gets OPENAI_API_KEY only if it asks by name.
    if url is None:
        url = os.environ.get("OPENAI_BASE_URL") or None
        if url is None or os.environ.get("OPENAI_API_KEY"):
            key = key or "OPENAI_API_KEY"
    try:
        url = url and plain_url(url)
    except ValueError as error:
        raise AnalogonError(f"Set OPENAI_BASE_URL again: {error}.") from None
    keyed = {
        "base_url": url,
        "chat": settings.chat is not False,
        "temperature": 0 if settings.greedy else settings.temperature,
        "extra_body": settings.extra_body,
    }
    # OpenAI's dated and fine-tuned models never change. Under any other name a server may serve anything.
    if url is not None or settings.revision or not _SNAPSHOT.fullmatch(settings.model):
        keyed["revision"] = settings.revision
    server = settings.model_dump(include={"concurrency", "retries", "timeout"}) | {"api_key_env": key}
    return keyed | _prompting(settings), {"online": True, "server": server}


def _prompting(settings: GeneratorSettings) -> dict[str, Any]:
    template = prompt.read_template(Path(settings.prompt or prompt.DEFAULT))
    return {"template": template, "max_new_tokens": settings.max_new_tokens or 200}
