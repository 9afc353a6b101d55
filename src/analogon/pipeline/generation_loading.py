"""The generator that a `generate` job names."""

from typing import Any

from analogon.extension import call_factory
from analogon.generators import plain
from analogon.generators.protocol import Generator
from analogon.models.trained import read_card
from analogon.pipeline.digests import fingerprint
from analogon.pipeline.generation_settings import SERVED
from analogon.pipeline.sources import factory_identity, model_folder, model_identity
from analogon.pipeline.stored import Job
lazy from analogon.generators import trained
lazy from analogon.generators.decoding import Decoder
lazy from analogon.generators.guided.generator import Guided
lazy from analogon.generators.guided.guide import Guide
lazy from analogon.generators.prompted import Prompted, uses_chat
lazy from analogon.generators.ranks import RankStepper
lazy from analogon.generators.sampling import Sampling
lazy from analogon.generators.served import Served, Server
lazy from analogon.models import sharding
lazy from analogon.models.language import load_language_model
lazy from analogon.models.placement import choose_device


def load_generator(job: Job) -> Generator:
    return _LOADERS[job.settings["kind"]](job)


def signature(job: Job, generator: Generator) -> dict[str, Any]:
    settings = job.settings
    parts = {
        name: settings.get(name)
        for name in ("model", "revision", "precision", "max_new_tokens", "sample", "seed")
    }
    if "template" in settings:
        parts["prompt"] = fingerprint(settings["template"])[:8]
    if settings["kind"] == "factory":
        parts["model"] = factory_identity(job)
    if settings["kind"] == "guided":
        parts |= {"model": model_identity(job), "guide": f"{settings['search']}@{job.digests['guide'][:8]}"}
    if "sampling" in settings:
        parts |= {"model": model_identity(job), "sampling": str(Sampling(**settings["sampling"]))}
        trained = (read_card(model_folder(job)) or {}).get("signature", {})
        parts = trained | parts | {"training_seed": trained.get("seed")}
    return parts | getattr(generator, "signature", {})


def _served(job: Job) -> Generator:
    settings = job.settings
    asking = {
        name: settings[name] for name in ("template", "temperature", "max_new_tokens", "chat", "extra_body")
    }
    server = Server(settings["base_url"], **job.hints["server"])
    return Served(settings["model"].removeprefix(SERVED), server, work=job.work, **asking)


def _trained(job: Job) -> Generator:
    return trained.load(
        model_folder(job),
        device=choose_device(job.hints["device"]),
        sampling=Sampling(**job.settings["sampling"]),
        max_new_tokens=job.settings["max_new_tokens"],
        batch_size=job.hints["batch_size"],
        precision=job.settings["precision"],
    )


def _prompted(job: Job) -> Generator:
    settings, hints, stepper = job.settings, job.hints, None
    named = (model_folder(job), choose_device(hints["device"]), settings["precision"], hints["trusted"])
    if hints["placement"] == "deepspeed":
        model, tokenizer = sharding.load_across_ranks(*named, ranks=hints["gpus"])
        stepper = RankStepper(model)
    elif hints["placement"] == "device_map":
        spread = sharding.device_map(
            named[1], hints["gpus"], hints["max_memory"], job.work / f"offload-{job.out.name}"
        )
        model, tokenizer = load_language_model(*named, placement=spread)
    else:
        model, tokenizer = load_language_model(*named)
    return Prompted(
        Decoder(model, hints["batch_size"], stepper),
        tokenizer,
        model.config,
        settings["template"],
        Sampling(**settings["sampling"]),
        settings["max_new_tokens"],
        uses_chat(tokenizer, settings["chat"]),
    )


def _guided(job: Job) -> Generator:
    device, precision = choose_device(job.hints["device"]), job.settings["precision"]
    model, tokenizer = load_language_model(model_folder(job), device, precision, job.hints["trusted"])
    return Guided(model, tokenizer, Guide.load(job.files["guide"]), job.hints["batch_size"])


_LOADERS = {
    "copy": lambda job: plain.copying(job.settings["model"]),
    "object": lambda job: plain.adopt(job.hints["object"]),
    "factory": lambda job: plain.adopt(call_factory(job.settings["model"], job.settings["options"])),
    "served": _served,
    "trained": _trained,
    "prompted": _prompted,
    "guided": _guided,
}
