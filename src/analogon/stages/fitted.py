"""What must be known of a method that comes with fitted weights."""

from analogon.data import fitted
from analogon.data.analogies import AnalogySet
from analogon.evaluation.intervals import groups
from analogon.notes import note
lazy from analogon.data.language import other_language


def fitted_notes(analogies: AnalogySet) -> dict[tuple[str, str], str]:
    """It notes another language for all rows, and returns the notes of single rows by their level and group."""
    if other_language(analogies.texts):
        note("The method was fitted on English, and this set seems to be in another language.")
    seen = fitted.fitted_relations(analogies)
    return {(level, group): fitted.NOTE for level, group, own in groups(analogies) if seen.intersection(own)}
