"""Write the tables of config/README.md from the schema.

python tools/write_reference.py
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic.fields import FieldInfo

from analogon.config.definitions import REGISTRIES, DistractorSettings
from analogon.config.schema import Config, Sweep
from analogon.models.recipes import EndToEndTraining, Seq2SeqTraining, SolverTraining, Warmup
from analogon.options import leaves
from analogon.settings import Settings

PAGE = Path(__file__).parents[1] / "config/README.md"
_RECIPES: dict[str, type[Settings]] = {
    "Solvers": SolverTraining,
    "`seq2seq`": Seq2SeqTraining,
    "`warmup`": Warmup,
    "`end-to-end`": EndToEndTraining,
}


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], {}) or isinstance(field.default, Settings | tuple):
        return ""
    return f"`{json.dumps(field.default).replace('"', '')}`"


def _meaning(*fields: FieldInfo) -> str:
    choices = dict.fromkeys(
        f"`{x}`" for each in fields for x in leaves(each.annotation) if isinstance(x, str)
    )
    described = next(each.description for each in fields if each.description)
    return described + (f". One of {', '.join(choices)}" if choices else "")


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (heads, ["---"] * len(heads), *rows))


def _settings(model: type[Settings]) -> str:
    rows = [(f"`{name}`", _default(field), _meaning(field)) for name, field in model.model_fields.items()]
    return _table(("Key", "Default", "Meaning"), rows)


def _kinds(key: str) -> str:
    registry, takers = REGISTRIES[key], defaultdict[tuple[str, str, str], list[str]](list)
    for kind in registry.kinds:
        for name, field in list(kind.model_fields.items())[1:]:
            inherited = (_fields(base)[name] for base in kind.__mro__[1:] if name in _fields(base))
            names = (each if " " in each else f"`{each}`" for each in kind.names)
            takers[name, _default(field), _meaning(field, *list(inherited)[: not field.description])] += names
    every = sum(len(kind.names) for kind in registry.kinds)
    rows = [(f"`{registry.key}`", "all", "required", f"One of: {registry.usage}")]
    for (name, default, meaning), own in takers.items():
        rows.append((f"`{name}`", "all" if len(own) == every else ", ".join(own), default, meaning))
    return _table(("Key", "For", "Default", "Meaning"), rows)


def _fields(base: type) -> dict[str, FieldInfo]:
    return getattr(base, "model_fields", {})


def _training() -> str:
    rows = []
    for name in dict.fromkeys(name for recipe in _RECIPES.values() for name in recipe.model_fields):
        own = [recipe.model_fields.get(name) for recipe in _RECIPES.values()]
        bases = (_fields(base).get(name) for recipe in _RECIPES.values() for base in recipe.__mro__)
        defaults = [_default(field) if field else "–" for field in own]
        rows.append((f"`{name}`", *defaults, _meaning(*filter(None, bases))))
    return _table(("Key", *_RECIPES, "Meaning"), rows)


def written(page: str) -> str:
    """The page, with a new table below each of these headings."""
    tables = {"Top level": _settings(Config), "A sweep": _settings(Sweep)}
    tables |= {key.capitalize(): _kinds(key) for key in REGISTRIES}
    tables |= {"Distractors": _settings(DistractorSettings), "Training": _training()}
    for heading, table in tables.items():
        found = re.search(rf"^## {heading}\n(?:[^|\n].*\n|\n)*((?:\|.*\n)+)", page, re.MULTILINE)
        assert found, f"{PAGE} has no table under '{heading}'"
        page = page[: found.start(1)] + table + page[found.end(1) :]
    return page


if __name__ == "__main__":
    PAGE.write_text(written(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
