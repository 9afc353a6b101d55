"""Which choice each answer means, where a file gives them as letters, as numbers or as texts."""

import re
from collections.abc import Callable, Sequence

from analogon.data.choice_notation import pair_in
from analogon.data.records import Table
from analogon.errors import AnalogonError

type Texts = Sequence[str]  # a d, or a c and a d
type Reading = Callable[[Texts, Sequence[Texts]], int]  # the choice that an answer means, or -1

_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")


def _letter(answer: Texts, choices: Sequence[Texts]) -> int:
    match = _LETTER.fullmatch(" ".join(answer))
    return ord(match[1].lower()) - ord("a") if match else -1


def _number_from(first: int) -> Reading:
    def number(answer: Texts, choices: Sequence[Texts]) -> int:
        match = re.fullmatch(r"([0-9]{1,6})(\.0)?", " ".join(answer))
        return int(match[1]) - first if match else -1

    return number


def _text(answer: Texts, choices: Sequence[Texts]) -> int:
    spelled = pair_in(answer[0]) if len(answer) == 1 < len(choices[0]) else answer
    return choices.index(spelled) if spelled in choices else -1


def right_choices(
    table: Table, column: str, answers: Sequence[Texts], choices: Sequence[Sequence[Texts]], first: int | None
) -> list[int]:
    """For each row, the number from 0 of its right choice. One reading must hold for the whole table."""
    readings: dict[str, Reading] = {"letters": _letter, "texts": _text}
    readings |= {f"numbers from {n}": _number_from(n) for n in (0, 1) if first in (None, n)}
    readings = {name: each for name, each in readings.items() if column.endswith(name[:-1])} or readings
    meant = {name: list(map(reading, answers, choices, strict=True)) for name, reading in readings.items()}
    failed = {
        name: [row for row, number in enumerate(numbers) if not 0 <= number < len(choices[row])]
        for name, numbers in meant.items()
    }
    best, *others = sorted(meant, key=lambda name: len(failed[name]))
    if failed[best]:
        row, fits = failed[best][0], len(failed[best]) < len(answers)
        fix = f"Other rows have {best}" if fits else "Give its letter, its number or its exact text"
        raise AnalogonError(
            f"{table.where(row)}: '{column}' is {' : '.join(answers[row])[:60]!r}, which is none of the "
            f"{len(choices[row])} choices. {fix}."
        )
    if rivals := [name for name in others if not failed[name] and meant[name] != meant[best]]:
        fix = "Give letters" if "letters" not in (best, *rivals) else "Rename it answer_letter or answer_text"
        raise AnalogonError(f"{table.file}: '{column}' may hold {best} or {rivals[0]}. {fix}.")
    return meant[best]
