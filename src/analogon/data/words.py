"""The words of a text in any script: whitespace parts them, and ICU's dictionaries where a script has none."""

import unicodedata
from functools import cache
from itertools import pairwise

lazy import regex
lazy from icu4py.breakers import WordBreaker

# Line_Break=Complex_Context is Unicode's class for Thai, Lao, Khmer, Burmese and their neighbours.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=Complex_Context}]"
_HIRAGANA = r"\p{Hiragana}[\p{Hiragana}\p{M}]*"
_PARTICLES = frozenset("はを")  # of topic and object: no inflection is made of either
_LONGEST_COMPOUND = 2  # dictionary words

_compiled = cache(lambda pattern: regex.compile(pattern))


def is_word(text: str) -> bool:
    """Whether it is one word, however inflected, or a short compound."""
    pieces = text.split()
    return len(pieces) == 1 and (not has_unspaced(text) or _is_compound(_cut(nfc(pieces[0]))))


def split_words(text: str) -> list[str]:
    """Its words, each with its punctuation. There is one just where `is_word` holds."""
    if not is_unspaced(text) or is_word(text):
        return text.split()
    return dictionary_words(text)


def dictionary_words(text: str) -> list[str]:
    """Like `split_words`, but compounds and quoted phrases are cut too: no cut depends on the whole text."""
    return [word for piece in text.split() for word in _cut(piece)]


def has_unspaced(text: str) -> bool:
    """Whether it holds any script that is written without spaces."""
    return not text.isascii() and _compiled(_UNSPACED).search(text) is not None


def is_unspaced(text: str) -> bool:
    """Whether it is written in such a script, and does not just quote one: a third of its words or more."""
    if not has_unspaced(text):
        return False
    words = dictionary_words(text)
    return len(text.split()) == 1 or 3 * sum(map(has_unspaced, words)) >= len(words)


def set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def spelling_key(text: str) -> str:
    """Equal for texts that differ only in case, Unicode form or spacing."""
    key = " ".join(nfc(unicodedata.normalize("NFD", text).casefold()).split())
    if has_unspaced(key):
        return _compiled(rf"(?<={_UNSPACED})[ \u200b]+|[ \u200b]+(?={_UNSPACED})").sub("", key)
    return key


def _cut(piece: str) -> list[str]:
    """Punctuation stays with its word, and a stretch of a spaced script stays whole, as between spaces."""
    if not has_unspaced(piece):
        return [piece]
    words: list[str] = []
    held = ""  # opening marks, which belong to the next word
    for segment in WordBreaker(piece, "und"):
        if not any(map(str.isalnum, segment)):
            if held or not words or unicodedata.category(segment[0]) in ("Ps", "Pi"):
                held += segment
            else:
                words[-1] += segment
        elif words and not has_unspaced(words[-1] + segment):
            words[-1], held = words[-1] + held + segment, ""
        else:
            words.append(held + segment)
            held = ""
    return [*words[:-1], "".join(words[-1:]) + held]


def _is_compound(words: list[str]) -> bool:
    """ICU cuts Japanese endings and loanwords into scraps, so these count with the word before them."""
    if len(words) == 1:
        return True
    if _compiled(r"\p{Terminal_Punctuation}").search("".join(words)) or _PARTICLES & set(words[1:-1]):
        return False
    hiragana, katakana = _compiled(_HIRAGANA).fullmatch, _compiled(r"\p{scx=Katakana}+").fullmatch
    count = 1
    for place, (before, word) in enumerate(pairwise(words)):
        if hiragana(word) or (katakana(before) and katakana(word)):
            continue
        # Hiragana between two words end a phrase. A single one at the start is an honorific.
        if hiragana(before) and (place or len(before) > 1):
            return False
        count += 1
    return count <= _LONGEST_COMPOUND
