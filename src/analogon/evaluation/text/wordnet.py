"""WordNet, in which METEOR looks up synonyms."""

import io
from functools import cache
from typing import Any
from zipfile import BadZipFile

lazy import nltk
lazy from nltk.corpus import LazyCorpusLoader, WordNetCorpusReader

from analogon.errors import AnalogonError

_FIX = "Run `python -m nltk.downloader wordnet` on a machine with a network, or point NLTK_DATA at a copy."


@cache
def _reader() -> Any:
    class English(WordNetCorpusReader):
        def map_wn(self, version: str = "wordnet") -> None:
            """The map for other languages takes longer to build than all the rest."""

    reader = LazyCorpusLoader("wordnet", English, omw_reader=object())
    reader.ensure_loaded()
    return reader


def load() -> Any:
    """NLTK's reader, from the folders that NLTK searches. It uses no network."""
    try:
        return _reader()
    except LookupError as error:
        raise AnalogonError(f"METEOR needs WordNet, which is not installed. {_FIX}") from error
    except (OSError, ValueError, BadZipFile) as error:
        raise AnalogonError(f"METEOR needs WordNet, which cannot be read ({error}). {_FIX}") from error


def fetch() -> Any:
    """The same, downloaded into NLTK's own folder if it is not there."""
    try:
        return load()
    except AnalogonError:
        try:
            nltk.download("wordnet", quiet=True, raise_on_error=True, print_error_to=io.StringIO())
        except (OSError, ValueError) as error:
            raise AnalogonError(f"METEOR needs WordNet, whose download failed ({error}). {_FIX}") from error
    return load()
