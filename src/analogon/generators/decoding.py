"""The decoder of every local generator, on CPU and GPU.

A finished row leaves the batch at once, and waiting requests join it in cohorts of similar length. Each
request draws from a random stream of its own, so only rounding ties its output to its neighbours.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor

from analogon.errors import AnalogonError
from analogon.generators import causal, t5
from analogon.generators.forward import ForwardStepper
from analogon.generators.protocol import Stream, streams_of
from analogon.generators.sampling import Sampling
from analogon.generators.stepping import Cohort, Request, Stepper
from analogon.models.placement import any_shape, room_beside
from analogon.progress import notice, progress

__all__ = ["Completion", "Decoder", "Request", "Sampling"]

type Stop = Callable[[list[int]], bool]

_MOST_ROWS = 1024


@dataclass(frozen=True)
class Completion:
    tokens: list[int]  # the new ones, without the end token
    truncated: bool


@dataclass
class _Row:
    number: int
    request: Request
    given: list[int]  # what the model is fed before it writes
    random: np.random.Generator
    written: list[int] = field(default_factory=list)
    finished: bool = False
    position: int = 0  # of the token to feed next

    @property
    def token(self) -> int:
        return self.given[self.position] if self.position < len(self.given) else self.written[-1]


@dataclass
class _Running:
    cohort: Cohort
    rows: list[_Row]

    def drop_finished(self) -> None:
        """The last rows fill the holes, so that as few as can be are moved."""
        alive = [place for place, row in enumerate(self.rows) if not row.finished]
        movers = iter(reversed(alive))
        order = [next(movers) if self.rows[p].finished else p for p in range(len(alive))]
        if 0 < len(order) < len(self.rows):
            self.cohort.keep(order)
        self.rows = [self.rows[place] for place in order]


class Decoder:
    """Decodes with a transformers encoder-decoder or causal model, which it does not change.

    It may copy weights when it is made: make a new one after they have been trained further.
    """

    def __init__(self, model: Any, batch_size: int | None = None, stepper: Stepper | None = None) -> None:
        self._model = model
        own = t5.T5Stepper if t5.suits(model) else causal.CausalStepper if causal.suits(model) else None
        self._stepper: Stepper = stepper or (own or ForwardStepper)(model)
        self.batch_size = batch_size or self._stepper.batch_size
        self._may_grow = not batch_size
        # The batch drains at the end of each call. That costs a GPU much, and a long call costs a CPU its checkpoints.
        self.chunks_at_once = 16 if model.device.type == "cuda" else 1
        # With fewer bits, rounding depends on the batch enough to change tokens. Ranks must stay in step.
        self._may_shrink = model.dtype == torch.float32 and stepper is None
        tokens = model.generation_config
        self._ends = set(np.atleast_1d(tokens.eos_token_id).tolist())
        first = tokens.bos_token_id if (start := tokens.decoder_start_token_id) is None else start
        self._start = [token for token in (first, tokens.forced_bos_token_id) if token is not None]

    @torch.inference_mode()
    @any_shape()
    def encode(self, inputs: Sequence[Sequence[int]]) -> list[Tensor]:
        """The (length, width) encoder states of each input, for `Request.states`."""
        return self._stepper.encode(inputs)

    @torch.inference_mode()
    @any_shape()
    def decode(
        self,
        requests: Sequence[Request],
        sampling: Sampling,
        max_new_tokens: int,
        seed: int | Sequence[Stream] = 0,
        stop: Stop | None = None,
    ) -> list[Completion]:
        """A completion for each request. It ends at an end token, or once `stop(new tokens)` holds."""
        finished: dict[int, Completion] = {}
        streams = streams_of(seed, len(requests)) if isinstance(seed, int) else seed
        if self._may_grow:
            self.batch_size = self._fitting(max(map(len, requests), default=0) + max_new_tokens)
        training = self._model.training
        self._model.eval()
        try:
            while len(finished) < len(requests):
                rows = [self._row(n, r, streams[n]) for n, r in enumerate(requests) if n not in finished]
                try:
                    with progress("Decoding", len(rows), "answer") as bar:
                        for number, completion in self._run(rows, sampling, max_new_tokens, stop):
                            finished[number] = completion
                            bar.update()
                except torch.OutOfMemoryError:
                    self._shrink()
        finally:
            self._model.train(training)
        return [finished[number] for number in range(len(requests))]

    def _fitting(self, tokens: int) -> int:
        """A GPU's step takes as long for few rows as for many, so the default doubles while the cache fits.

        It may take a third of the room, since it is copied as it grows.
        """
        rows, each = self._stepper.batch_size, self._stepper.bytes_a_token
        while each and rows < _MOST_ROWS and 2 * rows * tokens * each <= room_beside(self._model) / 3:
            rows *= 2
        return rows

    def _row(self, number: int, request: Request, stream: Stream) -> _Row:
        opening = self._start if self._model.config.is_encoder_decoder else request.tokens
        return _Row(number, request, [*opening, *request.prefix], np.random.default_rng(stream))

    def _run(self, waiting: list[_Row], sampling: Sampling, limit: int, stop: Stop | None) -> Iterator[tuple]:
        # The longest go first: they tend to run longest, and they show at once whether the batch fits.
        waiting.sort(key=lambda row: (-len(row.request), tuple(row.request.tokens)))
        is_causal = not self._model.config.is_encoder_decoder
        if is_causal:
            columns = zip(*(row.request.tokens[:-1] for row in waiting), strict=False)
            self._stepper.share([same[0] for same in takewhile(lambda each: len(set(each)) == 1, columns)])
        size = max(1, self.batch_size // self._stepper.cohorts)
        running: list[_Running] = []
        while waiting or running:
            while waiting and sum(len(group.rows) for group in running) + size <= self.batch_size:
                rows, waiting = waiting[:size], waiting[size:]
                # Most steppers read causal prompts as far as the shortest goes, and then token by token.
                read = min(len(row.request) for row in rows) - 1 if is_causal else 0
                for row in rows:
                    row.position = len(row.request) - 1 if self._stepper.is_ragged else read
                running.append(_Running(self._stepper.start([row.request for row in rows], read), rows))
            for row, token in self._step(running, sampling):
                if token not in self._ends:
                    row.written.append(token)
                ended = token in self._ends or (stop is not None and stop(row.written))
                if ended or len(row.written) == limit:
                    row.finished = True
                    yield row.number, Completion(row.written, not ended)
            for group in running:
                group.drop_finished()
            running = [group for group in running if group.rows]

    def _step(self, running: list[_Running], sampling: Sampling) -> list[tuple[_Row, int]]:
        """Feed every row a token. The next token of each row that has been fed all that it was given."""
        rows = [row for group in running for row in group.rows]
        wanted = [place for place, row in enumerate(rows) if row.position + 1 >= len(row.given)]
        logits = self._stepper.step([group.cohort for group in running], [row.token for row in rows], wanted)
        for row in rows:
            row.position += 1
        writers = [rows[place] for place in wanted]
        draws = torch.tensor([row.random.random() for row in writers], dtype=torch.float64)
        return list(zip(writers, sampling.choose(logits, draws), strict=True)) if writers else []

    def _shrink(self) -> None:
        if self.batch_size == 1:
            raise AnalogonError(
                "The GPU ran out of memory with one analogy at a time. Set 'placement' to device_map or "
                "deepspeed with more 'gpus', lower 'max_memory', or set 'precision' to bfloat16 or 4bit."
            )
        if not self._may_shrink:
            raise AnalogonError(
                f"The GPU ran out of memory. Set the generator's 'batch_size' to {self.batch_size // 2} or "
                "less. (It shrinks by itself only in float32 in one process, where answers stay the same.)"
            )
        self.batch_size, self._may_grow = self.batch_size // 2, False
        notice(f"The GPU ran out of memory. Going on with batches of {self.batch_size}.")
