"""Which columns of a table hold the questions, their choices and the right answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from analogon.data.columns import Columns
from analogon.data.not_pairs import RIVAL_OF_D
from analogon.data.records import Table
from analogon.errors import AnalogonError

LABELS = ("relation", "category", "split")
ROLES = ("question", "a", "b", "c", "choices", "answer", *LABELS)


def _joined(firsts: Sequence[str], seconds: Sequence[str]) -> tuple[str, ...]:
    return tuple(map("".join, product(firsts, ("", "_", " "), seconds)))


# Names for a role. The second list counts only where none of the first is there.
_QUESTION = (
    ("question", "stem", "analogy", "q", *_joined(["question"], ["text", "stem"])),
    ("query", "prompt", "problem", "input", "sentence", "item"),
)
_CHOICES = (("choices", "choice", "options", "candidates", "endings"), ())
_ANSWER = (
    (
        *("answer", "ans", "key", "solution", "correct", "gold"),
        *_joined(["correct", "right", "gold"], ["answer", "option", "choice"]),
        *_joined(["answer", "correct"], ["key", "idx", "index", "number", "letter", "text"]),
    ),
    ("label", "target", "output"),
)
_CHOICE = re.compile(r"(?:choice|option|opt|candidate|ending|answer)[ _]?(\d{1,3}|[a-z])")
_WRONG = re.compile(r"(distractor|foil|decoy|wrong|incorrect)s?([ _]?answers?)?[ _]?(\d+|[a-e])?")


@dataclass(frozen=True)
class ChoiceColumns:
    premises: list[str]  # one that has the whole question, or those of a, b and perhaps c
    choices: list[str]  # each has one choice; or they are in `listed`
    listed: str
    answer: str  # empty where the first choice is the right one, and the rest are distractors
    first: int | None  # what the first choice is numbered, where the names say

    @property
    def names(self) -> set[str]:
        return {*self.premises, *self.choices, self.listed, self.answer}


def wanted_columns(chosen: Mapping[str, str]) -> Columns:
    known = [name for role in (_QUESTION, _CHOICES, _ANSWER) for name in role[0]]
    known += [name for name in ("a", "label") if name not in known]
    # A name that the user gave one role is no sign of another.
    required = [name for name in known if name not in chosen.values() or name in chosen]
    described = "of the question, its choices and the answer"
    return Columns(required, LABELS, either=True, of_set=True, chosen=chosen, every=True, described=described)


def choice_columns(table: Table, chosen: Mapping[str, str]) -> ChoiceColumns:
    free = [name for name in table.others if name not in chosen.values()]

    def find(role: str, tiers: Sequence[Sequence[str]]) -> str:
        if role in chosen:
            return chosen[role]
        found = next(filter(None, ([name for name in free if name in tier] for tier in tiers)), [""])
        if len(found) > 1:
            raise AnalogonError(
                f"{table.file}: both '{found[0]}' and '{found[1]}' may hold the {role}. Say which: --columns "
                f"{role}=NAME."
            )
        return found[0]

    def lacks(what: str, fix: str) -> AnalogonError:
        names = str(list(table.others))[:200]
        return AnalogonError(f"{table.file} has no column for {what}, among {names}. {fix}.")

    if "question" in chosen and chosen.keys() & set("abc"):
        raise AnalogonError("Name the column of the 'question', or those of 'a' and 'b', but not both.")
    listed, answer = find("choices", _CHOICES), find("answer", _ANSWER)
    numbered = {name: match[1] for name in free if (match := _CHOICE.fullmatch(name))}
    wrong = [name for name in free if _WRONG.fullmatch(name)]
    terms = [name for term in "abc" if (name := chosen.get(term, term if term in free else ""))]
    has_terms = all(term in chosen or term in free for term in "ab")
    question = "" if chosen.keys() & set("abc") else find("question", _QUESTION)
    # Beside a question and no other choices, the columns A, B and C are choices.
    has_terms = has_terms and "question" not in chosen and bool(listed or numbered or wrong or not question)
    if not has_terms and not question:
        raise lacks("the question", "Name it with --columns question=NAME, or with a=NAME,b=NAME")
    premises = terms if has_terms else [question]
    if has_terms and "d" in free and not (listed or numbered):
        wrong += [name for name in free if RIVAL_OF_D.fullmatch(name) and name not in wrong]
        if wrong and answer not in ("", "d"):
            raise AnalogonError(
                f"{table.file}: both 'd' and '{answer}' may give the right answer. Remove one."
            )
        answer = "d"
    if wrong and (listed or numbered):
        raise AnalogonError(f"{table.file} has both choices and the distractors '{wrong[0]}'. Keep one kind.")
    if not (listed or numbered or wrong or has_terms):
        numbered = {name: name for name in free if re.fullmatch(r"[a-j]|\d", name)}
    if not (listed or wrong or len(numbered) > 1):
        fix = "Name it with --columns choices=NAME, or head them option1, option2 and so on"
        raise lacks("the choices", f"{fix}. Analogies without choices are for `analogon retrieve`")
    if not answer:
        raise lacks("the right answer", "Name it with --columns answer=NAME")
    if wrong:
        return ChoiceColumns(premises, [answer, *wrong], "", "", None)
    if listed:
        is_relberts = (premises, listed) == (["stem"], "choice")
        return ChoiceColumns(premises, [], listed, answer, 0 if is_relberts else None)
    return _in_order(table, premises, numbered, answer)


def _in_order(table: Table, premises: list[str], marks: Mapping[str, str], answer: str) -> ChoiceColumns:
    """Choices go by the letters or numbers that head them, which may have no gap."""
    places = {name: int(mark) if mark.isdecimal() else ord(mark) for name, mark in marks.items()}
    start = min(places.values())
    if start not in (0, 1, ord("a")) or sorted(places.values()) != list(range(start, start + len(places))):
        raise AnalogonError(
            f"{table.file}: the columns of the choices ({', '.join(marks)[:200]}) do not count up from A, 0 or 1. "
            "Rename them."
        )
    return ChoiceColumns(
        premises, sorted(places, key=places.__getitem__), "", answer, 0 if start == 0 else None
    )
