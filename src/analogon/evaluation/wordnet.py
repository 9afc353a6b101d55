"""WordNet, in which METEOR looks up synonyms."""

import io
from typing import Any
from zipfile import BadZipFile

from analogon.errors import AnalogonError

_FIX = "Run `python -m nltk.downloader wordnet` on a machine with a network, or point NLTK_DATA at a copy."


def load() -> Any:
    """NLTK's reader, from the folders that NLTK searches. It uses no network."""
    from nltk.corpus import wordnet

    try:
        wordnet.ensure_loaded()
    except LookupError as error:
        raise AnalogonError(f"METEOR needs WordNet, which is not installed. {_FIX}") from error
    except (OSError, ValueError, BadZipFile) as error:
        raise AnalogonError(f"METEOR needs WordNet, which cannot be read ({error}). {_FIX}") from error
    return wordnet


def fetch() -> Any:
    """The same, downloaded into NLTK's own folder if it is not there."""
    import nltk

    try:
        return load()
    except AnalogonError:
        try:
            nltk.download("wordnet", quiet=True, raise_on_error=True, print_error_to=io.StringIO())
        except (OSError, ValueError) as error:
            raise AnalogonError(f"METEOR needs WordNet, whose download failed ({error}). {_FIX}") from error
    return load()
