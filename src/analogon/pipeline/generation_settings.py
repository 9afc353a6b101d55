"""A generator, as a config defines it."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from analogon.extension import is_factory
from analogon.generators.plain import COPIES
from analogon.generators.prompt import SEPARATOR
from analogon.pipeline.schema import Settings

SERVED, GUIDED = "openai:", "guided:"

_PROMPTING = {"prompt", "separator", "chat", "greedy", "temperature", "max_new_tokens"}
_LOADING = {"revision", "trusted", "precision", "batch_size"}
_LOCAL = _LOADING | {"eta", "top_k", "placement", "gpus", "max_memory"}
_SERVER = {"revision", "base_url", "api_key_env", "concurrency", "retries", "timeout", "extra_body"}
_TAKES = {
    "copy": set(),
    "factory": {"options"},
    "served": _PROMPTING | _SERVER,
    "local": _PROMPTING | _LOCAL,
    "guided": _LOADING,
}


class GeneratorSettings(Settings):
    # A key that was put here by mistake must not be echoed into a log.
    model_config = ConfigDict(hide_input_in_errors=True)

    # A hub id, a folder, copy-a/b/c, openai:<model>, guided:<id or folder> or module:factory.
    model: str = Field(min_length=1)
    shards: int = Field(1, ge=1, le=1024)
    options: dict[str, JsonValue] = Field(default_factory=dict)  # a factory's keyword arguments

    prompt: str | None = None  # a template file
    separator: str | None = Field(SEPARATOR, min_length=1)
    chat: bool | None = None  # by default, on for a server and for a model that has a chat template

    greedy: bool = False
    eta: float | None = Field(6e-4, gt=0, lt=1)
    top_k: PositiveInt | None = 50
    temperature: PositiveFloat = 1.0
    max_new_tokens: PositiveInt | None = None  # by default 200 when prompted, and 300 otherwise

    revision: str | None = None  # for a server, the user's own name for the weights that it serves
    trusted: bool = False
    precision: Literal["float32", "bfloat16", "float16", "4bit"] | None = None  # bfloat16 for device: cuda
    batch_size: PositiveInt | None = None
    placement: Literal["single", "device_map", "deepspeed"] = "single"
    gpus: PositiveInt = 1  # of one job; with deepspeed, its ranks
    max_memory: dict[Literal["gpu", "cpu"], str] = Field(default_factory=dict)  # such as 20GiB

    base_url: str | None = None
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    concurrency: int = Field(8, ge=1, le=256)
    retries: int = Field(6, ge=0)
    timeout: PositiveFloat = 600
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def kind(self) -> str:
        if self.model in COPIES:
            return "copy"
        if self.model.startswith(SERVED):
            return "served"
        if self.model.startswith(GUIDED):
            return "guided"
        return "factory" if is_factory(self.model) else "local"

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        return url and plain_url(url)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        changed = set(self.model_dump(exclude_defaults=True))
        if idle := sorted(changed - _TAKES[self.kind] - {"model", "shards"}):
            raise ValueError(f"'{idle[0]}' has no effect on the generator '{self.model}'. Remove it")
        if self.greedy and (idle := sorted(changed & {"eta", "top_k", "temperature"})):
            raise ValueError(f"'{idle[0]}' has no effect with 'greedy'. Remove one of them")
        if self.model == SERVED:
            raise ValueError("name the server's model, as in openai:gpt-4o")
        if self.model == GUIDED:
            raise ValueError("name the model to guide, as in guided:HuggingFaceTB/SmolLM2-135M-Instruct")
        if self.gpus > 1 and self.placement == "single":
            raise ValueError(
                "'gpus' above 1 needs 'placement' device_map or deepspeed; 'shards' splits the data"
            )
        if self.max_memory and self.placement != "device_map":
            raise ValueError("'max_memory' needs 'placement: device_map'")
        if self.precision == "4bit" and self.placement == "deepspeed":
            raise ValueError("DeepSpeed cannot shard 4-bit weights. Use 'placement: device_map', or bfloat16")
        return self


def plain_url(url: str) -> str:
    """A server's URL is stored with its results, so it may carry no secret."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
        raise ValueError("a server's URL looks like http://host:8000/v1, with no password and no query")
    return url.rstrip("/")
