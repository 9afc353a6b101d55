"""Beam search over pieces, for many analogies at once. The guide gives each option its chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from analogon.generators.forward import ForwardStepper
from analogon.generators.guided import evidence
from analogon.generators.guided.evidence import END, Answer, Question, Reading
from analogon.generators.guided.guide import Guide
from analogon.generators.guided.pieces import Lexicon
from analogon.generators.stepping import Request
from analogon.models.placement import any_shape

MARGIN = 3.0  # in log-probability: an answer this far behind the best is given up

type Found = dict[str, float]  # whole answers, and their log-probabilities


@dataclass(frozen=True)
class _Row:
    answer: Answer
    unread: Sequence[int]  # the tokens that the model has yet to be fed
    score: float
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
    room: int  # for the tokens of a prompt and its answer

    @torch.inference_mode()
    @any_shape()
    def __call__(self, questions: Sequence[Question], prompts: Sequence[Sequence[int]]) -> list[Found]:
        """For each question, the likeliest answers that are none of its premises."""
        stepper = ForwardStepper(self.model)
        if self.model.config.is_encoder_decoder:
            read, unread = 0, [decoder_start(self.model)] * len(prompts)
        else:
            read = min(map(len, prompts)) - 1
            unread = [list(prompt[read:]) for prompt in prompts]
        cohort = stepper.start([Request(prompt) for prompt in prompts], read)
        beams = [_Beam(q, [_Row(q.start(), unread[n], 0.0, n)], {}) for n, q in enumerate(questions)]
        for _ in range(read, self.room):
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

    def _advance(self, beam: _Beam, first: int, readings: dict[int, Reading]) -> list[_Row]:
        question, found = beam.question, beam.found
        moves: list[tuple[float, int, str | None]] = []  # None reads on
        for place, row in enumerate(beam.rows, first):
            if place not in readings:
                moves.append((row.score, place, None))
                continue
            options, signs = question.options(row.answer, readings[place])
            scores = row.score + self.guide(options, signs)
            text, ending = "".join(row.answer.written).strip(), float(scores[options.index(END)])
            if text and text not in question.premises:
                found[text] = float(np.logaddexp(found.get(text, -np.inf), ending))
            if len(row.answer.written) < question.longest:
                moves += [(s, place, o) for s, o in zip(scores.tolist(), options, strict=True) if o.strip()]
        moves.sort(key=lambda move: -move[0])
        floor = max([*found.values(), *(move[0] for move in moves[:1])], default=0) - MARGIN
        rows = []
        for score, place, piece in (move for move in moves[: self.width] if move[0] > floor):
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
