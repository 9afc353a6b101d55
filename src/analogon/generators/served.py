"""A model behind an OpenAI-compatible server."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event, Lock
from typing import Any

import openai

from analogon.errors import AnalogonError
from analogon.generators.prompt import BLANK_LINE, fill
from analogon.generators.protocol import Output, Premises


@dataclass(frozen=True)
class Server:
    base_url: str | None  # None is OpenAI's own
    api_key_env: str | None  # the variable that holds the key; None sends no key
    concurrency: int = 8
    retries: int = 6
    timeout: float = 600

    def connect(self) -> openai.OpenAI:
        key = self._key()
        if self.api_key_env and not key:
            raise AnalogonError(
                f"The environment variable {self.api_key_env} holds no API key. Set it, or for a server of "
                "your own set OPENAI_BASE_URL, or 'base_url' in the config."
            )
        if not (key.isascii() and key.isprintable()):
            raise AnalogonError(f"{self.api_key_env} holds characters that no API key has. Set it again.")
        return openai.OpenAI(
            api_key=key or "none",
            base_url=self.base_url or "https://api.openai.com/v1",
            max_retries=self.retries,
            timeout=self.timeout,
            default_headers=self._headers(key or "none"),
        )

    def _headers(self, key: str) -> dict[str, Any]:
        """The client adds headers from the environment, which are not meant for a server that a config names."""
        if self.base_url in (None, os.environ.get("OPENAI_BASE_URL", "").rstrip("/")):
            return {}
        own = [
            line.partition(":")[0].strip()
            for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        ]
        names = [name for name in own if name.lower() not in ("", "authorization")]
        omitted = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.Omit())
        return omitted | {"Authorization": f"Bearer {key}"}

    def explain(self, error: Exception) -> AnalogonError:
        """Servers quote a key that they refuse, so it is taken out."""
        said = str(error).replace(self._key(), "[key]") if self._key() else str(error)
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            said, fix = (
                f"status {error.status_code}",
                "Check the key, and that 'api_key_env' names its variable",
            )
        elif isinstance(error, openai.RateLimitError):
            fix = "Lower 'concurrency' or raise 'retries'"
        else:
            fix = "Check that it is running, its URL (which ends in /v1), the model's name, and 'chat'"
        return AnalogonError(
            f"The server at {self.base_url or 'OpenAI'} gave no answer ({said[:300]}). {fix}. The answers so "
            "far are kept."
        )

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip() if self.api_key_env else ""


class Journal:
    """Each reply as it arrives, so that a restart pays for none twice."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        self.replies: dict[int, Output] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                place, text, truncated = json.loads(line)
                self.replies[place] = Output(text, truncated)

    def add(self, place: int, output: Output) -> None:
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([place, output.text, output.truncated]))
            self.replies[place] = output


@dataclass(frozen=True)
class Served:
    model: str
    server: Server
    template: str
    temperature: float
    max_new_tokens: int
    chat: bool
    work: Path  # for journals
    extra_body: Mapping[str, Any] = field(default_factory=dict)

    @property
    def signature(self) -> dict[str, str]:
        parts = {"temperature": self.temperature, **self.extra_body}
        sampling = ",".join(f"{name}={value}" for name, value in parts.items())
        return {"sampling": sampling} | ({"chat": "yes"} if self.chat else {})

    @cached_property
    def _client(self) -> openai.OpenAI:
        return self.server.connect()

    def generate(self, premises: Sequence[Premises], seed: int) -> list[Output]:
        client, failed = self._client, Event()
        name = hashlib.sha256(json.dumps([seed, list(premises)]).encode()).hexdigest()[:16]
        journal = Journal(self.work / f"replies-{name}.jsonl")

        def ask(place: int) -> None:
            if place in journal.replies or failed.is_set():
                return
            try:
                journal.add(place, self._ask(client, fill(self.template, premises[place]), seed + place))
            except (openai.OpenAIError, ValueError) as error:
                failed.set()
                raise self.server.explain(error) from None

        with ThreadPoolExecutor(self.server.concurrency) as pool:
            list(pool.map(ask, range(len(premises))))
        return [journal.replies[place] for place in range(len(premises))]

    def _ask(self, client: Any, prompt: str, seed: int) -> Output:
        # OpenAI's newer chat models take only the newer name, and many other servers only the older.
        limit = "max_completion_tokens" if self.chat and self.server.base_url is None else "max_tokens"
        options = {
            "model": self.model,
            "temperature": self.temperature,
            "seed": seed % 2**31,
            limit: self.max_new_tokens,
            "extra_body": self.extra_body,
        }
        if self.chat:
            reply = client.chat.completions.create(messages=[{"role": "user", "content": prompt}], **options)
        else:
            reply = client.completions.create(prompt=prompt, stop=[BLANK_LINE], **options)
        if not getattr(reply, "choices", None):
            raise ValueError(f"its reply holds no completion: {reply}")
        choice = reply.choices[0]
        text = (choice.message.content or "") if self.chat else choice.text.partition(BLANK_LINE)[0]
        return Output(text, choice.finish_reason == "length")
