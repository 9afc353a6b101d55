"""Whether a set is in another language than English, which some methods assume."""

from collections.abc import Iterable

lazy import py3langid

from analogon.data.words import nfc

_TEXTS, _CHARACTERS = 300, 4000  # of the sample, at most
# The log odds against English, in all and for each byte. A few short words fall short of the first, and long lists
# of foreign names, such as capitals, of the second.
_ODDS, _ODDS_A_BYTE = 40, 0.4
_SHARE_OF_THE = 0.03  # about half of its share in English prose


def other_language(texts: Iterable[str]) -> bool:
    """True only where it is clear: a few words, or names, may be of any language."""
    distinct = sorted(set(texts))
    chosen = distinct[:: len(distinct) // _TEXTS + 1]
    words = " ".join(chosen).lower().split()
    # English prose is thus spared the half second that the model takes to load.
    if words.count("the") >= _SHARE_OF_THE * len(words):
        return False
    sample = nfc(" ".join(chosen[:: sum(map(len, chosen)) // _CHARACTERS + 1]))[: 2 * _CHARACTERS]
    scores = dict(py3langid.rank(sample))
    return max(scores.values()) - scores["en"] > max(_ODDS, _ODDS_A_BYTE * len(sample.encode()))
