"""A model behind an OpenAI-compatible server."""

import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event, Lock
from typing import Any, NamedTuple

import openai
from openai.types import Completion

from analogon.errors import AnalogonError
from analogon.generators.prompt import BLANK_LINE, fill
from analogon.generators.protocol import Output, Premises
from analogon.notes import note
from analogon.progress import notice

SPOT_CHECKS = 4  # questions that are asked again before a job resumes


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


class Reply(NamedTuple):
    prompt: str
    seed: int
    text: str
    truncated: bool
    server: str  # what the server said of itself


class Journal:
    """Each reply as it arrives, so that a restart pays for none twice."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        self.replies: dict[tuple[str, int], Reply] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                reply = Reply(*json.loads(line))
                self.replies[reply[:2]] = reply

    def add(self, reply: Reply) -> None:
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(reply))
            self.replies[reply[:2]] = reply

    def clear(self) -> None:
        self._path.unlink()
        self.replies.clear()


@dataclass(frozen=True)
class Served:
    model: str
    server: Server
    template: str
    temperature: float
    max_new_tokens: int
    chat: bool
    work: Path  # for the journal
    extra_body: Mapping[str, Any] = field(default_factory=dict)

    @property
    def signature(self) -> dict[str, str]:
        parts = {"temperature": self.temperature, **self.extra_body}
        sampling = ",".join(f"{name}={value}" for name, value in parts.items())
        return {"sampling": sampling} | ({"chat": "yes"} if self.chat else {})

    @cached_property
    def _client(self) -> openai.OpenAI:
        return self.server.connect()

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self.work / "replies.jsonl")

    def may_resume(self) -> bool:
        """Whether the server still answers as it did before the job stopped. If not, those replies go."""
        earlier = list(self._journal.replies.values())
        servers, unsteady = {reply.server for reply in earlier}, False
        for reply in earlier[:: len(earlier) // SPOT_CHECKS or 1][:SPOT_CHECKS]:
            again = self._ask(*reply[:2])
            # A server that does not repeat itself may differ from the journal and still be the same.
            if again.server not in servers or (
                again.text != reply.text and self._ask(*reply[:2]).text == again.text
            ):
                notice(f"The server no longer answers as it did for '{self.model}', so all is asked again.")
                self._journal.clear()
                return False
            unsteady |= again.text != reply.text
        if unsteady:
            note(
                "The job resumed on a server that does not repeat itself: only names say that the model stayed."
            )
        return True

    def generate(self, premises: Sequence[Premises], seed: int) -> list[Output]:
        journal, failed, _ = self._journal, Event(), self._client
        questions = [(fill(self.template, each), seed + place) for place, each in enumerate(premises)]

        def ask(question: tuple[str, int]) -> None:
            if question in journal.replies or failed.is_set():
                return
            try:
                journal.add(self._ask(*question))
            except AnalogonError:
                failed.set()
                raise

        with ThreadPoolExecutor(self.server.concurrency) as pool:
            list(pool.map(ask, questions))
        return [Output(reply.text, reply.truncated) for reply in map(journal.replies.__getitem__, questions)]

    def _ask(self, prompt: str, seed: int) -> Reply:
        try:
            reply = self._request(self._client, prompt, seed)
            if not getattr(reply, "choices", None):
                raise ValueError(f"its reply holds no completion: {reply}")
            choice = reply.choices[0]
            text = _content(choice) if self.chat else (choice.text or "").partition(BLANK_LINE)[0]
        except (openai.OpenAIError, ValueError) as error:
            raise self.server.explain(error) from None
        return Reply(
            prompt, seed, text, choice.finish_reason == "length", f"{reply.model} {reply.system_fingerprint}"
        )

    def _request(self, client: Any, prompt: str, seed: int) -> Any:
        # OpenAI's newer chat models take only the newer name, and many other servers only the older.
        limit = "max_completion_tokens" if self.chat and self.server.base_url is None else "max_tokens"
        options = {
            "model": self.model,
            "temperature": self.temperature,
            "seed": seed % 2**31,
            limit: self.max_new_tokens,
        }
        if self.chat:
            messages = [{"role": "user", "content": prompt}]
            return client.chat.completions.create(messages=messages, extra_body=self.extra_body, **options)
        # OpenAI is giving up this endpoint. Other servers keep it, for models that have no chat template.
        body = {"prompt": prompt, "stop": [BLANK_LINE], **options, **self.extra_body}
        return client.post("/completions", body=body, cast_to=Completion)


def _content(choice: Any) -> str:
    """Some servers send a list of parts, of which those of the type 'text' are the answer."""
    if choice.message is None:
        raise ValueError(f"its reply holds no message: {choice}")
    if isinstance(content := choice.message.content or "", str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")
