"""Beam search over pieces, for many analogies at once. The guide gives each option its chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from analogon.generators import causal
from analogon.generators.forward import ForwardStepper
from analogon.generators.guided import evidence
from analogon.generators.guided.branching import Trees
from analogon.generators.guided.evidence import END, Answer, Question, Reading
from analogon.generators.guided.guide import Guide
from analogon.generators.guided.pieces import Lexicon
from analogon.generators.stepping import Request
from analogon.models.placement import any_shape

MARGIN = 3.0  # in log-probability: an answer this far behind the best is given up


class Likelihood(NamedTuple):
    """Of an answer, as log-probabilities."""

    guide: float
    model: float  # of the first token of each piece


type Found = dict[str, Likelihood]  # whole answers


@dataclass(frozen=True)
class _Row:
    answer: Answer
    unread: Sequence[int]  # the tokens that the model has yet to be fed
    score: Likelihood
    source: int  # the row of the model's cache that it goes on from


@dataclass
class _Beam:
    question: Question
    rows: list[_Row]
    found: Found


@dataclass(frozen=True)
class Search:
    model: Any
    lexicon: Lexicon
    guide: Guide
    width: int
    room: int  # for the tokens of a prompt and its answer: the prompt may take half

    @torch.inference_mode()
    @any_shape()
    def __call__(self, questions: Sequence[Question], prompts: Sequence[Sequence[int]]) -> list[Found]:
        """For each question, the likeliest answers that are none of its premises."""
        stepper, (cohort, steps, unread) = self.stepper, self._start(prompts)
        beams = [
            _Beam(q, [_Row(q.start(), unread[n], Likelihood(0, 0), n)], {}) for n, q in enumerate(questions)
        ]
        for _ in range(steps):
            rows = [(beam, row) for beam in beams for row in beam.rows]
            wanted = [place for place, (_, row) in enumerate(rows) if len(row.unread) == 1]
            logits = stepper.step([cohort], [row.unread[0] for _, row in rows], wanted)
            readings = dict(
                zip(wanted, evidence.read([rows[p][0].question for p in wanted], logits), strict=True)
            )
            first = 0
            for beam in beams:
                first, beam.rows = first + len(beam.rows), self._advance(beam, first, readings)
            sources = [row.source for beam in beams for row in beam.rows]
            if not sources:
                break
            if sources != list(range(len(rows))):
                cohort.keep(sources)
        return [beam.found for beam in beams]

    @cached_property
    def stepper(self) -> causal.CausalStepper | ForwardStepper:
        return (causal.CausalStepper if causal.suits(self.model) else ForwardStepper)(self.model)

    def _start(self, prompts: Sequence[Sequence[int]]) -> tuple[Any, int, list[Sequence[int]]]:
        """A cohort, the steps that it has room for, and the tokens that each row has yet to be fed."""
        stepper, requests = self.stepper, [Request(prompt) for prompt in prompts]
        if isinstance(stepper, causal.CausalStepper):
            return Trees(stepper, requests), self.room // 2, [prompt[-1:] for prompt in prompts]
        if self.model.config.is_encoder_decoder:
            return stepper.start(requests, 0), self.room, [decoder_start(self.model)] * len(prompts)
        read = min(map(len, prompts)) - 1
        return stepper.start(requests, read), self.room - read, [prompt[read:] for prompt in prompts]

    def _advance(self, beam: _Beam, first: int, readings: dict[int, Reading]) -> list[_Row]:
        question, found = beam.question, beam.found
        moves: list[tuple[Likelihood, int, str | None]] = []  # None reads on
        for place, row in enumerate(beam.rows, first):
            if place not in readings:
                moves.append((row.score, place, None))
                continue
            options, signs = question.options(row.answer, readings[place])
            logs = np.column_stack([self.guide(options, signs), signs["model.log"]])
            scores = list(map(Likelihood._make, (logs + row.score).tolist()))
            text, ending = "".join(row.answer.written).strip(), scores[options.index(END)]
            if text and text not in question.premises and ending.guide > question.doubt:
                found[text] = max(found.get(text, ending), ending)
            if len(row.answer.written) < question.longest:
                moves += [(s, place, o) for s, o in zip(scores, options, strict=True) if o.strip()]
        moves.sort(key=lambda move: -move[0].guide)
        leaders = [*found.values(), *(move[0] for move in moves[:1])]
        floor = max([question.doubt, *(each.guide - MARGIN for each in leaders)])
        rows = []
        for score, place, piece in (move for move in moves[: self.width] if move[0].guide > floor):
            row = beam.rows[place - first]
            if piece is None:
                rows.append(_Row(row.answer, row.unread[1:], score, place))
            else:
                answer = question.extend(row.answer, piece)
                rows.append(_Row(answer, self.lexicon.tokens(piece), score, place))
        return rows


def decoder_start(model: Any) -> list[int]:
    tokens = model.generation_config
    first = tokens.bos_token_id if tokens.decoder_start_token_id is None else tokens.decoder_start_token_id
    return [token for token in (first, tokens.forced_bos_token_id) if token is not None]
