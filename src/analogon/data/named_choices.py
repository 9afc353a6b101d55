"""The multiple-choice sets that have a name, all from Ushio et al. (2021)."""

from dataclasses import replace

from analogon.data import downloads, named, public
from analogon.data.choices import ChoiceSet
from analogon.data.read_choices import read_choice_files
from analogon.errors import AnalogonError, unknown

NAMES = tuple(public.OF_CHOICES)


def read_named_choices(name: str) -> ChoiceSet:
    """A set by its name. Files that are present are used as they are, and missing ones are downloaded."""
    _check_name(name)
    read = read_choice_files(downloads.fetched(name), as_published=True)
    if name != "google-mc":
        return read
    questions = (replace(q, category=named.google_category(q.relation)) for q in read.questions)
    return ChoiceSet(read.texts, tuple(questions))


def content_digest(name: str) -> str:
    """A digest of what `read_named_choices` will read, whether or not it has been downloaded yet."""
    _check_name(name)
    return downloads.public_digest(name)


def _check_name(name: str) -> None:
    if name not in named.NAMES:
        raise unknown("multiple-choice set", name, NAMES)
    if name not in NAMES:
        raise AnalogonError(
            f"'{name}' has no choices. Score it with `analogon retrieve` or `analogon generate`, or choose from: "
            f"{', '.join(NAMES)}."
        )
