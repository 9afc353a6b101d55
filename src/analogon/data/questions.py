"""Tables whose columns A, B, C and D are the options of a question."""

import re
from collections.abc import Mapping, Sequence

from analogon.data.not_pairs import OPTION_LETTER, STEM, multiple_choice, sampled
from analogon.data.records import Table
from analogon.data.words import has_unspaced

_ANSWER = re.compile(
    r"(correct|right|gold|best)?[ _]?(answer|ans|key|solution)?([ _](idx|index|id|number|letter|label|text))?"
    r"|label|target"
)
_QUESTION = re.compile(r"q|(question|stem|query|prompt|problem|analogy)([ _](text|stem|question))?")
_SEVERAL_WORDS = re.compile(r"\w[ :,;]+[^\W\d]")


def refuse_questions(table: Table, others: Mapping[str, Sequence[str]]) -> None:
    """`others` are the table's other columns, by name."""
    terms = [table.columns[term] for term in "abcd" if term in table.columns]
    has_questions = any(map(_QUESTION.fullmatch, others.keys() - {"analogy"}))
    for name, cells in others.items():
        rows = [(cells[row], [texts[row] for texts in terms]) for row in sampled(len(table)) if cells[row]]
        if not rows:
            continue
        if _ANSWER.fullmatch(name) and _are_keys(rows, has_questions):
            raise multiple_choice(table.file, f"'{name}' picks one of the other columns")
        are_stems = all(STEM.fullmatch(cell) for cell, _ in rows)
        if len(terms) > 2 and _QUESTION.fullmatch(name):
            # A label or an instruction repeats, and an id is one word.
            stems = {cell for cell, _ in rows if _SEVERAL_WORDS.search(cell) or has_unspaced(cell)}
            are_stems = are_stems or 2 * len(stems) > len(rows)
        if are_stems and 2 * sum(_quotes(cell, texts) for cell, texts in rows) <= len(rows):
            raise multiple_choice(table.file, f"the columns with letters seem to be options for '{name}'")


def _are_keys(rows: Sequence[tuple[str, Sequence[str]]], has_questions: bool) -> bool:
    if all(cell == texts[-1] for cell, texts in rows):
        return False
    are_letters = all(OPTION_LETTER.fullmatch(cell) for cell, _ in rows)
    are_numbers = has_questions and all(cell.isdecimal() for cell, _ in rows)
    return are_letters or are_numbers or all(cell in texts for cell, texts in rows)


def _quotes(question: str, texts: Sequence[str]) -> bool:
    """Whether it asks the row's own analogy, and so has all of its texts but one."""
    return sum(text.partition("/")[0].lower() in question.lower() for text in texts) >= len(texts) - 1
