"""The analogy sets that have a name: those inside the package, and the public ones."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from analogon.data import downloads, public
from analogon.data.analogies import AnalogySet, SetBuilder
from analogon.data.costra import read_costra
from analogon.data.read import read_files, read_set
from analogon.errors import AnalogonError, unknown

STARTER, GRID = Path(__file__).with_name("starter"), Path(__file__).with_name("grid")
_PACKAGED = frozendict(starter=STARTER, grid=GRID)
NAMES = (*_PACKAGED, *public.ADDRESSES)  # with those of multiple choice, which `named_choices` reads

_GRID_CATEGORIES = frozendict(
    dict.fromkeys(("question", "negation", "future", "possibility"), "grammar")
    | dict.fromkeys(("formal", "slang", "headline", "generalisation"), "wording")
    | dict.fromkeys(("opposite", "cause", "consequence", "reply"), "meaning")
)

# The MSR file has no sections, but a fixed order: blocks of rows, each cycling through its relations. They
# are the paper's eight kinds in both directions, kept apart because opposite offsets would cancel.
_MSR_BLOCKS = (
    ("adjectives", 3000, ("JJ_JJR", "JJR_JJ", "JJ_JJS", "JJS_JJ", "JJS_JJR", "JJR_JJS")),
    ("nouns", 1000, ("NN_NNS", "NNS_NN")),
    ("nouns", 1000, ("NN_NNPOS", "NNPOS_NN")),
    ("verbs", 3000, ("VB_VBD", "VBD_VB", "VB_VBZ", "VBZ_VB", "VBZ_VBD", "VBD_VBZ")),
)


def read_named(name: str) -> AnalogySet:
    """A set by its name. Files that are present are used as they are, and missing ones are downloaded."""
    _check_name(name)
    if name == "starter":
        return read_set(STARTER)
    if name == "grid":
        grid = read_set(GRID / "grid.tsv", {"base": "base"})
        return _with_categories(grid, lambda relation: _GRID_CATEGORIES[relation.partition(" (")[0]])
    files = downloads.fetched(name)
    if name == "costra":
        return read_costra(files[0].path)
    analogies = read_files(files, as_published=True)
    if name == "google":
        return _with_categories(analogies, google_category)
    return _msr_relations(analogies) if name == "msr" and downloads.is_unedited(name) else analogies


def content_digest(name: str) -> str:
    """A digest of what `read_named` will read, whether or not it has been downloaded yet."""
    _check_name(name)
    return downloads.folder_digest(_PACKAGED[name]) if name in _PACKAGED else downloads.public_digest(name)


def google_category(relation: str) -> str:
    return "syntactic" if relation.startswith("gram") else "semantic"


def _check_name(name: str) -> None:
    if name not in NAMES:
        raise unknown("analogy set", name, NAMES)
    if name in public.OF_CHOICES:
        raise AnalogonError(
            f"'{name}' is a set of multiple-choice questions. Score it with `analogon choose {name}`."
        )


def _with_categories(analogies: AnalogySet, category: Callable[[str], str]) -> AnalogySet:
    return AnalogySet(
        analogies.texts, tuple(replace(r, category=category(r.name)) for r in analogies.relations)
    )


def _msr_relations(analogies: AnalogySet) -> AnalogySet:
    rows = [[analogies.texts[term] for term in row] for row in analogies.relations[0].quadruples.tolist()]
    builder = SetBuilder()
    for category, size, names in _MSR_BLOCKS:
        block, rows = rows[:size], rows[size:]
        for i, name in enumerate(names):
            questions = (((a, [b]), (c, [d])) for a, b, c, d in block[i :: len(names)])
            builder.add_questions(name, questions, category)
    return builder.build()
