"""A model behind an OpenAI-compatible server."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import JsonValue, PositiveFloat, field_validator
lazy import openai
lazy from openai.types import Completion

from analogon.errors import AnalogonError
from analogon.generators.prompt import BLANK_LINE, Prompting, fill
from analogon.generators.protocol import Output, Premises
from analogon.kinds import Place
from analogon.notes import note
from analogon.progress import notice
from analogon.settings import about

_SNAPSHOT = re.compile(r"openai:(ft:.+|.+-\d{4}-\d\d-\d\d)")
SPOT_CHECKS = 4  # questions that are asked again before a job resumes


class Server(Prompting):
    names = ("openai:MODEL",)
    revision: str | None = about(None, "Your own name for a server's weights. With it, its answers are kept")
    base_url: str | None = about(None, "The server: by default OPENAI_BASE_URL, else OpenAI")
    api_key_env: str | None = about(None, "The variable that holds the key", pattern=r"^[A-Z_][A-Z0-9_]*$")
    concurrency: int = about(8, "Requests at once", ge=1, le=256)
    retries: int = about(6, "Of each request", ge=0)
    timeout: PositiveFloat = about(600, "Seconds that a request may take")
    extra_body: dict[str, JsonValue] = about({}, "More fields for each request, such as `{top_k: 50}`")

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        """A server's URL is stored with its results, so it may carry no secret."""
        parts = urlsplit(url or "http://host")
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            raise ValueError("a server's URL looks like http://host:8000/v1, with no password and no query")
        return url and url.rstrip("/")

    def planned(self, device: str) -> tuple[Self, str]:
        url, key = self.base_url, self.api_key_env
        # A config may come from anyone, so the server that it names gets OPENAI_API_KEY only if it asks by name.
        if url is None:
            try:
                url = self._plain_url(os.environ.get("OPENAI_BASE_URL") or None)
            except ValueError as error:
                raise AnalogonError(f"Set OPENAI_BASE_URL again: {error}.") from None
            if url is None or os.environ.get("OPENAI_API_KEY"):
                key = key or "OPENAI_API_KEY"
        sent = {"chat": self.chat is not False, "temperature": 0 if self.greedy else self.temperature}
        return self.model_copy(update={"base_url": url, "api_key_env": key} | sent), device

    @property
    def is_pinned(self) -> bool:
        """OpenAI's dated and fine-tuned models never change. Under any other name a server may serve anything."""
        return bool(self.revision or (self.base_url is None and _SNAPSHOT.fullmatch(self.model)))

    def keyed(self) -> dict[str, Any]:
        keyed = self.values("model", "base_url", "chat", "temperature", "extra_body", "template")
        keyed |= {"revision": self.revision} if self.revision or not self.is_pinned else {}
        return keyed | {"kind": "served", "max_new_tokens": self.limit}

    def load(self, place: Place) -> Served:
        return Served(self, self.connect(), Journal(place.work / "replies.jsonl"))

    def signature(self, place: Place) -> dict[str, Any]:
        sent = {"temperature": self.temperature, **self.extra_body}
        own = {"revision": self.revision, "sampling": ",".join(f"{name}={sent[name]}" for name in sent)}
        return super().signature(place) | own | ({"chat": "yes"} if self.chat else {})

    def connect(self) -> openai.OpenAI:
        key = self._key()
        if self.api_key_env and not key:
            raise AnalogonError(
                f"The environment variable {self.api_key_env} holds no API key. Set it, or for a server of "
                "your own set OPENAI_BASE_URL, or 'base_url' in the config."
            )
        if not (key.isascii() and key.isprintable()):
            raise AnalogonError(f"{self.api_key_env} holds characters that no API key has. Set it again.")
        url, key = self.base_url or "https://api.openai.com/v1", key or "none"
        limits: dict[str, Any] = {"max_retries": self.retries, "timeout": self.timeout}
        return openai.OpenAI(api_key=key, base_url=url, default_headers=self._headers(key), **limits)

    def _headers(self, key: str) -> dict[str, Any]:
        """The client adds headers from the environment, which are not meant for a server that a config names."""
        if self.base_url in (None, os.environ.get("OPENAI_BASE_URL", "").rstrip("/")):
            return {}
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        own = [line.partition(":")[0].strip() for line in lines]
        names = [name for name in own if name.lower() not in ("", "authorization")]
        omitted = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.Omit())
        return omitted | {"Authorization": f"Bearer {key}"}

    def explain(self, error: Exception) -> AnalogonError:
        """Servers quote a key that they refuse, so it is taken out."""
        said = str(error).replace(self._key(), "[key]") if self._key() else str(error)
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            said, fix = f"status {error.status_code}", "Check the key, and that 'api_key_env' names it"
        elif isinstance(error, openai.RateLimitError):
            fix = "Lower 'concurrency' or raise 'retries'"
        else:
            fix = "Check that it is running, its URL (which ends in /v1), the model's name, and 'chat'"
        where = self.base_url or "OpenAI"
        return AnalogonError(f"{where} gave no answer ({said[:300]}). {fix}. The answers so far are kept.")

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
    server: Server
    client: Any
    journal: Journal

    def may_resume(self) -> bool:
        """Whether the server still answers as it did before the job stopped. If not, those replies go."""
        earlier = list(self.journal.replies.values())
        servers, unsteady = {reply.server for reply in earlier}, False
        for reply in earlier[:: len(earlier) // SPOT_CHECKS or 1][:SPOT_CHECKS]:
            again = self._ask(*reply[:2])
            # A server that does not repeat itself may differ from the journal and still be the same.
            differs = again.text != reply.text
            if again.server not in servers or (differs and self._ask(*reply[:2]).text == again.text):
                notice(f"'{self.server.model}' no longer answers as it did, so all is asked again.")
                self.journal.clear()
                return False
            unsteady |= differs
        if unsteady:
            note("The job resumed on a server that does not repeat itself: the model may have changed.")
        return True

    def generate(self, premises: Sequence[Premises], seed: int) -> list[Output]:
        journal, failed = self.journal, Event()
        questions = [(fill(self.server.template, each), seed + place) for place, each in enumerate(premises)]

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
            reply = self._request(prompt, seed)
            if not getattr(reply, "choices", None):
                raise ValueError(f"its reply holds no completion: {reply}")
            choice = reply.choices[0]
            text = _content(choice) if self.server.chat else (choice.text or "").partition(BLANK_LINE)[0]
        except (openai.OpenAIError, ValueError) as error:
            raise self.server.explain(error) from None
        said = f"{reply.model} {reply.system_fingerprint}"
        return Reply(prompt, seed, text, choice.finish_reason == "length", said)

    def _request(self, prompt: str, seed: int) -> Any:
        server = self.server
        # OpenAI's newer chat models take only the newer name, and many other servers only the older.
        limit = "max_completion_tokens" if server.chat and server.base_url is None else "max_tokens"
        options = {"model": server.model.partition(":")[2], "temperature": server.temperature}
        options |= {"seed": seed % 2**31, limit: server.limit}
        if server.chat:
            messages = [{"role": "user", "content": prompt}]
            options |= {"messages": messages, "extra_body": server.extra_body}
            return self.client.chat.completions.create(**options)
        # OpenAI is giving up this endpoint. Other servers keep it, for models that have no chat template.
        body = {"prompt": prompt, "stop": [BLANK_LINE], **options, **server.extra_body}
        return self.client.post("/completions", body=body, cast_to=Completion)


def _content(choice: Any) -> str:
    """Some servers send a list of parts, of which those of the type 'text' are the answer."""
    if choice.message is None:
        raise ValueError(f"its reply holds no message: {choice}")
    if isinstance(content := choice.message.content or "", str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")
