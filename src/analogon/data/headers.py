"""Whether the first row of a file may be a header, although it does not name `a` and `b`."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from analogon.data.columns import Columns, column_name
from analogon.data.records import filled
from analogon.data.words import set_of

_COLUMN_NAME = re.compile(r"(word|sent|sentence|text|term|col|column)[ _]?[0-9a-d]|source|target|src|tgt")
_NOT_TEXTS = frozenset(("id", "index", "label", "cluster", "topic", "score", "count", "frequency"))
# Words that speak of language or of tables. One of them in a short cell is reason enough.
_TECHNICAL = set_of("""singular plural lemma inflected inflection infinitive participle gerund comparative superlative
    adjective adverb noun verb tense masculine feminine antonym synonym hypernym hyponym meronym holonym
    diminutive demonym negated negation paraphrase premise hypothesis translation sentence phrase word
    label lhs rhs col src tgt sg pl wort satz einzahl mehrzahl mot singulier pluriel palabra frase
    oración singolare plurale parola enkelvoud meervoud tekil çoğul kelime слово предложение
    единственное множественное 单数 复数 単数 複数 原句 句子 词语 単語 原形 단어 문장 مفرد جمع""")
# Words that often head a column, but are as often data. Every cell needs one.
_GENERAL = set_of("""question answer query response prompt completion input output source target subject object head
    tail key value left right first second third fourth from to x y before after original changed base
    form root stem derived present past future active passive positive negative affirmative formal
    informal simple complex literal idiom male female country capital city state currency language
    nationality continent animal young baby adult sound shelter home part whole member group cause effect
    tool use function action agent worker name person occupation profession job thing item color colour
    category type class opposite text term entity concept expected result cue stimulus example definition
    meaning company product author book element symbol english french german spanish italian chinese
    japanese russian british american en fr de es it zh ja ru uk us land hauptstadt pays capitale país
    frage antwort 国家 首都 问题 答案 страна столица""")
# Customary names of columns that are also pairs in a list of opposites.
_OPPOSITES = ({"head", "tail"}, {"input", "output"}, {"subject", "object"})
_SENTENCE_END = re.compile(r"[.!?。！？؟।][\"'”’»)]*$")


def names_columns(names: Sequence[str], known: Collection[str]) -> bool:
    """Whether a row can only be a header."""
    if _NOT_TEXTS & set(names) and (_TECHNICAL | {"text"}) & set(names) - _NOT_TEXTS:
        return len(names) != 4 or all(name in _TECHNICAL | _GENERAL | _NOT_TEXTS for name in names)
    return all(_COLUMN_NAME.fullmatch(name) or name in known for name in names) or "relation" in names[2:]


def customary_names(rows: Sequence[Sequence[Any]], wanted: Columns) -> dict[str, str]:
    """The roles that the first of `rows` names. `head` and `tail` alone must be unlike the rows below."""
    first, *rest = [[str(row[place]).strip() for place in filled(row)] for row in rows]
    below = [row for row in rest if len(row) == 2]
    if len(first) == 2 and set(map(column_name, first)) in _OPPOSITES:
        are_inflected = len(below) > 1 and _mostly(below, _share_a_stem)
        if not are_inflected and not any(_stands_out(first, below, trait) for trait in _TRAITS):
            return {}
    return wanted.other_names(rows[0])


def doubt(first: Sequence[str]) -> str:
    shown = " : ".join(repr(text[:40]) for text in first)
    roles = "abcd"[: len(first)]
    return (
        f"its first row ({shown}) may be a header, but is read as data. Settle it with --columns "
        f"{','.join(f'{role}=NAME' for role in roles)}, or with "
        f"{','.join(f'{role}={i}' for i, role in enumerate(roles, 1))} if it is data."
        + (
            " If it heads a grid, with a relation a column, say --columns base=NAME."
            if len(first) > 2
            else ""
        )
    )


def may_be_header(first: Sequence[str], below: Sequence[Sequence[str]], file: str, is_usual: bool) -> bool:
    """`is_usual` is for formats that seldom lack a header, where a row must show that it is data."""
    if not below or any(_SENTENCE_END.search(text) or len(text.split()) > 6 for text in first):
        return False
    if any(_is_numbered_like(text, cells) for text, *cells in zip(first, *below, strict=True)):
        return False
    # A list of plurals may start with word : words.
    is_like_the_rest = _inflects(first) and _mostly(below, _inflects)
    if not is_like_the_rest and _are_names(first, file):
        return True
    if any(_stands_out(first, below, trait) for trait in _TRAITS):
        return True
    if any(text in row for row in below for text in first):
        return False
    if len(below) > 2 and not _share_a_stem(first) and _mostly(below, _share_a_stem):
        return True
    return is_usual and not is_like_the_rest


def _are_names(cells: Sequence[str], file: str) -> bool:
    if any(len(text.split()) > 3 or "/" in text for text in cells):
        return False
    words = [set(re.findall(r"[^\W\d_]+", _spaced(text).lower())) for text in cells]
    names = _GENERAL | set(re.findall(r"[^\W\d_]{3,}", Path(file).stem.lower()))
    are_numbered = len({text[:-1] for text in cells}) == 1 and all(text[-1] in "0123456789" for text in cells)
    return are_numbered or any(each & _TECHNICAL for each in words) or all(each & names for each in words)


def _is_numbered_like(text: str, cells: Sequence[str]) -> bool:
    """As `w0` is above `w2` and `w4`, or `1` above `2` and `3`."""
    form = re.sub(r"\d+", "\0", text)
    return form != text and _mostly(cells, lambda cell: re.sub(r"\d+", "\0", cell) == form)


def _inflects(row: Sequence[str]) -> bool:
    return not re.search(r"[\s\d_]|[a-z][A-Z]", row[0] + "/" + row[1]) and _share_a_stem(row)


def _spaced(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)


def _mostly[T](items: Sequence[T], holds: Callable[[T], bool]) -> bool:
    return sum(map(holds, items)) >= 0.9 * len(items)


def _share_a_stem(row: Sequence[str]) -> bool:
    a, b = row[0][:40].lower(), row[1][:40].lower()
    return 2 * SequenceMatcher(None, a, b).find_longest_match().size > min(len(a), len(b))


def _stands_out(first: Sequence[str], below: Sequence[Sequence[str]], trait: Callable[[str], object]) -> bool:
    """Whether the cells of the first row agree in this, and differ from nearly all of some column."""
    own, *others = set(map(trait, first))
    columns = zip(*below, strict=True)
    differs = (_mostly(cells, lambda text: trait(text) != own) for cells in columns)
    return len(below) > 1 and not others and any(differs)


def _script(text: str) -> str:
    name = unicodedata.name(next(filter(str.isalpha, text), " "), " ").partition(" ")[0]
    return "CJK" if name in ("HIRAGANA", "KATAKANA") else name


_TRAITS: tuple[Callable[[str], object], ...] = (
    lambda text: text[:1].isupper(),
    str.isupper,
    lambda text: bool(_SENTENCE_END.search(text)),
    lambda text: bool(re.search(r"[_\d]", text)),
    lambda text: len(text.split()) > 2,
    _script,
)
