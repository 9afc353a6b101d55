"""The accepted answers that slashes separate in a set of words, as in BATS."""

import re

from analogon.data.words import is_word

# Two characters or more with a letter among them, or one letter of a script such as Chinese.
_WORD = re.compile(r"(?=.*[^\W\d_])..+|[^\W\d_\x00-\u2e7f]")
_ARTICLES = ("a", "an", "the")
_PHRASE = 3  # words at most


def alternatives(answer: str) -> list[str]:
    """N/A, km/h, 24/7, addresses and sentences stay whole."""
    parts = [part for each in answer.split("/") if (part := each.strip())]
    if "://" in answer or not parts:
        return [answer]
    words = [part.split() for part in parts]
    beside_slashes = [words[0][-1], *(each[0] for each in words[1:])]
    if 2 * sum(bool(_WORD.fullmatch(word)) for word in beside_slashes) <= len(parts):
        return [answer]
    if not all(word.isascii() or is_word(word) for each in words for word in each):
        return [answer]
    if (longest := max(map(len, words))) == 1:
        return parts
    # In "a cat/dog" and "black and/or white" the slash is within the phrase.
    is_one_phrase = (len(words[0]) > 1 and words[0][0].lower() in _ARTICLES) or "and/or" in answer
    is_list = min(map(len, words)) == 1 or " / " in answer or len(parts) > 2
    is_sentence = longest > _PHRASE or answer.endswith((".", "?", "!"))
    return parts if is_list and not is_one_phrase and not is_sentence else [answer]
