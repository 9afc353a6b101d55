"""A model behind an OpenAI-compatible server."""

import json
import re
import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Any, NamedTuple, Self

from pydantic import PositiveFloat, PositiveInt, model_validator
lazy import openai
lazy from openai.types import Completion

from analogon.digests import fingerprint
from analogon.errors import AnalogonError
from analogon.generators.prompt import Prompting, Sort
from analogon.generators.protocol import Output, Premises
from analogon.kinds import Place, Source
from analogon.models.server import Remote
from analogon.notes import note
from analogon.progress import notice
from analogon.settings import about
lazy from analogon.generators.serving import serving

_SLOT = re.compile(r"\{(weights|port|gpus)\}")
SERVERS = frozendict(
    vllm="vllm serve {weights} --host 127.0.0.1 --port {port} --tensor-parallel-size {gpus}",
    transformers="transformers serve {weights} --host 127.0.0.1 --port {port}",
)
_LIMITS = ("max_tokens", "max_completion_tokens")
SPOT_CHECKS = 4  # questions that are asked again before a job resumes


class Server(Remote, Prompting):
    names = ("openai:MODEL",)

    serve: str | None = about(None, "vllm, transformers, or the command of a server for the job to start")
    gpus: PositiveInt = about(1, "Of the job that starts the server")
    start_timeout: PositiveFloat = about(1800, "Seconds that the server may take to start")

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        idle = (
            self.changed("base_url", "api_key_env") if self.serve else self.changed("gpus", "start_timeout")
        )
        if idle:
            raise ValueError(
                f"'{idle[0]}' has no effect with{'' if self.serve else 'out'} 'serve'. Remove it"
            )
        if self.serve and not any("{port}" in word for word in shlex.split(self._command)):
            raise ValueError("'serve' is vllm, transformers, or a command with {port} where its port goes")
        return self

    @property
    def _command(self) -> str:
        return SERVERS.get(self.serve or "", self.serve or "")

    @property
    def source(self) -> Source | None:
        """Weights that the command names are fetched before the job, and pinned like any others."""
        return Source(self.model.partition(":")[2], self.revision) if "{weights}" in self._command else None

    @property
    def processors(self) -> int:
        return self.gpus if self.serve else 0

    @property
    def is_pinned(self) -> bool:
        return bool(self.source or self.revision) if self.serve else super().is_pinned

    def planned(self, device: str) -> tuple[Self, str]:
        sent = {"chat": self.chat is not False, "temperature": 0 if self.greedy else self.temperature}
        return (self if self.serve else super().planned(device)[0]).model_copy(update=sent), device

    def keyed(self) -> dict[str, Any]:
        keyed = self.values("model", "base_url", "temperature", "extra_body") | self.asking()
        keyed |= {"revision": self.revision} if self.revision or not self.is_pinned else {}
        keyed |= {"serve": self._command, "gpus": self.gpus} if self.serve else {}
        return keyed | {"kind": "served", "max_new_tokens": self.limit}

    def load(self, place: Place) -> Served:
        journal, name = Journal(place.work / "replies.jsonl"), self.model.partition(":")[2]
        suited = self.suited(Sort.SERVED_CHAT if self.chat else Sort.BASE)
        suited = suited.model_copy(update={"temperature": 0} if suited.greedy else {})
        served = partial(Served, journal=journal, place=place, needs_limit=bool(self.max_new_tokens))
        if not self.serve:
            return served(suited, self.connect(), name=name)
        name = str(place.weights) if self.source else name

        def command(port: int) -> list[str]:
            slots = {"weights": name, "port": port, "gpus": self.gpus}
            return [_SLOT.sub(lambda slot: str(slots[slot[1]]), word) for word in shlex.split(self._command)]

        url = place.after.enter_context(serving(command, place.work / "server.log", self.start_timeout))
        own = suited.model_copy(update={"base_url": url})
        # A cluster's proxy for the outside would not find this node's own port.
        return served(own, own.connect(http_client=openai.DefaultHttpxClient(trust_env=False)), name=name)

    def signature(self, place: Place) -> dict[str, Any]:
        sent = {"temperature": self.temperature, **self.extra_body}
        own = {"revision": self.revision, "sampling": ",".join(f"{name}={sent[name]}" for name in sent)}
        own |= {"model": f"openai:{place.identity}"} if self.source else {}
        own |= {"serve": fingerprint(self._command)[:8]} if self.serve else {}
        return super().signature(place) | own | ({"chat": "yes"} if self.chat else {})


class Reply(NamedTuple):
    prompt: str
    seed: int
    text: str
    truncated: bool
    server: str  # what the server said of itself
    refused: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    unsent: Sequence[str] = ()  # the settings that the server would not take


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
    name: str  # of the model, for the server
    place: Place
    needs_limit: bool  # whether the user set the length limit
    _declined: set[str] = field(default_factory=set)  # of the fields of a request

    @property
    def signature(self) -> dict[str, Any]:
        """Of what was really sent."""
        parts, unsent = self.server.signature(self.place), self._unsent()
        if "temperature" in unsent:
            parts["sampling"] = re.sub(r"^temperature=[^,]*", "temperature=server's", parts["sampling"])
        return parts | ({"max_new_tokens": "server's"} if "limit" in unsent else {})

    def _unsent(self) -> set[str]:
        return {name for reply in self.journal.replies.values() for name in reply.unsent}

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
        questions = [(self.server.filled(each), seed + place) for place, each in enumerate(premises)]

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
        if "temperature" in self._unsent():
            note("The server takes no temperature for this model, so the answers are sampled at its own.")
        return [
            Output(each.text, each.truncated, each.refused, each.prompt_tokens, each.completion_tokens)
            for each in map(journal.replies.__getitem__, questions)
        ]

    def _ask(self, prompt: str, seed: int) -> Reply:
        try:
            reply, unsent = self._request(prompt, seed)
            if not getattr(reply, "choices", None):
                raise ValueError(f"its reply holds no completion: {reply}")
            choice = reply.choices[0]
            text = (
                _content(choice) if self.server.chat else (choice.text or "").partition(self.server.stop)[0]
            )
        except (openai.OpenAIError, ValueError) as error:
            raise self.server.explain(error) from None
        refusal = getattr(choice.message, "refusal", None) if self.server.chat else None
        ending = choice.finish_reason == "length", f"{reply.model} {reply.system_fingerprint}"
        used = (getattr(reply.usage, name, None) for name in ("prompt_tokens", "completion_tokens"))
        is_refused = bool(refusal) or choice.finish_reason == "content_filter"
        return Reply(prompt, seed, text, *ending, is_refused, next(used), next(used), unsent)

    def _request(self, prompt: str, seed: int) -> tuple[Any, list[str]]:
        """The reply, and what had to be left out. Reasoning models decline some fields that all others take."""
        server = self.server
        # OpenAI's newer chat models take only the newer name, and many other servers only the older.
        limits = _LIMITS[:: -1 if server.base_url is None else 1] if server.chat else _LIMITS[:1]
        while True:
            limit = next((name for name in limits if name not in self._declined), None)
            options = {
                "temperature": server.temperature,
                "seed": seed % 2**31,
                limit or "limit": server.limit,
            }
            unsent = [name for name in options if name in ("limit", *self._declined)]
            options = {name: value for name, value in options.items() if name not in unsent}
            try:
                return self._send(prompt, options), unsent
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                # vLLM declines a limit that, with the prompt, is beyond the model's context.
                said = f"{error} {limit if re.search('context (length|size|window)', str(error)) else ''}"
                named = [name for name in options if name == error.param] or [
                    name for name in options if name in said
                ]
                if not named or (named[0] == limits[-1] and self.needs_limit):
                    raise
                self._declined.add(named[0])

    def _send(self, prompt: str, options: dict[str, Any]) -> Any:
        server, options = self.server, options | {"model": self.name}
        if server.chat:
            messages = [{"role": "user", "content": prompt}]
            return self.client.chat.completions.create(
                messages=messages, extra_body=server.extra_body, **options
            )
        # OpenAI is giving up this endpoint. Other servers keep it, for models that have no chat template.
        body = {"prompt": prompt, "stop": [server.stop], **options, **server.extra_body}
        return self.client.post("/completions", body=body, cast_to=Completion)


def _content(choice: Any) -> str:
    """Reasoning that comes in a field or a part of its own is left there: only parts of the type 'text' answer."""
    if choice.message is None:
        raise ValueError(f"its reply holds no message: {choice}")
    if isinstance(content := choice.message.content or "", str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")
