"""An embedding model behind an OpenAI-compatible server."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import openai

from analogon.digests import fingerprint
from analogon.encoders.prefixes import PROMPT, prescribed
from analogon.encoders.protocol import CHECKPOINTS, EncoderKind, checked, checkpointed
from analogon.errors import AnalogonError
from analogon.kinds import Place
from analogon.models.server import Remote
from analogon.progress import notice
from analogon.settings import about

MOST_BYTES = 280_000  # a request: OpenAI takes 300,000 tokens, and no token is shorter than a byte
WITNESSES = ("The rain stopped before the train left.", "cat", "Wo ist der Bahnhof?")

# The least cosines between two answers for a witness. To start again is cheap, and to fail is not.
_TO_RESUME, _TO_GO_ON = 0.99999, 0.99
_TOO_LARGE = (400, 413, 422)


class EmbeddingServer(Remote, EncoderKind):
    names = ("openai:MODEL",)
    gpus_needed = 0
    prompt: str | None = about(None, PROMPT)
    batch_size: int = about(
        128, "Texts a request. It is halved where a server refuses so many", ge=1, le=2048
    )

    def planned(self, device: str) -> tuple[Self, str]:
        prompt = prescribed(self.served) if self.prompt is None else self.prompt
        return super().planned(device)[0].model_copy(update={"prompt": prompt}), device

    @property
    def served(self) -> str:
        return self.model.partition(":")[2]

    def keyed(self) -> dict[str, Any]:
        return self.values("model", "base_url", "revision", "prompt", "extra_body")

    def load(self, place: Place) -> Served:
        return Served(self, self.connect(), place.work)

    def signature(self, place: Place) -> dict[str, str]:
        parts = {"encoder": self.model + (f"@{self.revision}" if self.revision else "")}
        parts |= (
            {"request": ",".join(f"{k}={v}" for k, v in self.extra_body.items())} if self.extra_body else {}
        )
        return parts | ({} if self.prompt is None else {"prompt": json.dumps(self.prompt)})


class Served:
    """It keeps each reply as it arrives. A few fixed texts show whether the server's model is still the same."""

    def __init__(self, server: EmbeddingServer, client: Any, work: Path) -> None:
        self._server, self._client, self._work, self._most = server, client, work, server.batch_size
        self._witnessed = None if server.is_pinned else self._ask(WITNESSES)
        if self._witnessed is not None:
            with suppress(OSError, EOFError, ValueError):
                if _agree(np.load(work / "witnesses.npy"), self._witnessed, _TO_RESUME):
                    return
                notice(f"'{server.model}' no longer answers as it did, so all is asked again.")
            self._forget()
            np.save(work / "witnesses.npy", self._witnessed)

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        failed = Event()

        def ask(batch: list[str]) -> Any:
            try:
                saved = self._work / CHECKPOINTS.replace("*", f"reply-{fingerprint(batch)}")
                return None if failed.is_set() else checkpointed(saved, lambda: (self._ask(batch), 0))[0]
            except AnalogonError:
                failed.set()
                raise

        prompted = [(self._server.prompt or "") + text for text in texts]
        with ThreadPoolExecutor(self._server.concurrency) as pool:
            parts = list(pool.map(ask, _batches(prompted, self._server.batch_size)))
        if self._witnessed is not None and not _agree(self._witnessed, self._ask(WITNESSES), _TO_GO_ON):
            self._forget()
            raise AnalogonError(
                f"The server changed '{self._server.model}' while it was being asked. Run again."
            )
        return _joined(parts)

    def _forget(self) -> None:
        for kept in self._work.glob(CHECKPOINTS):
            kept.unlink()

    def _ask(self, texts: Sequence[str]) -> NDArray[np.float32]:
        server, most = self._server, self._most
        if len(texts) > most:
            return _joined([self._ask(texts[start : start + most]) for start in range(0, len(texts), most)])
        try:
            reply = self._client.embeddings.create(
                model=server.served, input=texts, extra_body=server.extra_body
            )
            by_index = {each.index: each.embedding for each in reply.data}
            if len(reply.data) != len(texts) or by_index.keys() != set(range(len(texts))):
                raise ValueError(f"its reply does not number one vector for each of {len(texts)} texts")
        except (openai.OpenAIError, ValueError, TypeError, AttributeError) as error:
            if len(texts) == 1 or getattr(error, "status_code", None) not in _TOO_LARGE:
                raise server.explain(error) from None
            self._most = min(self._most, -(-len(texts) // 2))
            return self._ask(texts)
        return checked([by_index[index] for index in range(len(texts))], texts)


def _batches(texts: Sequence[str], most: int) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if batch and (len(batch) == most or size + len(text.encode()) > MOST_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += len(text.encode())
    yield batch


def _joined(parts: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    if len(widths := sorted({part.shape[1] for part in parts})) > 1:
        raise AnalogonError(f"The server gave vectors of width {widths[0]} and of width {widths[1]}.")
    return np.concatenate(parts)


def _agree(before: NDArray[np.float32], now: NDArray[np.float32], least: float) -> bool:
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(now, axis=1)
    return before.shape == now.shape and bool(((before * now).sum(axis=1) >= least * lengths).all())
