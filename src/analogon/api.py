"""The commands as Python functions. Each returns an Arrow table with the rows that `--json` prints."""

import json
import os
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from inspect import Parameter, signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from analogon.config.definitions import REGISTRIES
from analogon.config.schema import Config, bad, keywords, parse_config
from analogon.data import memory
from analogon.data.analogies import AnalogySet
from analogon.data.named import NAMES, read_named
from analogon.data.public import OF_CHOICES
from analogon.data.words import is_word, nfc
from analogon.digests import Local
from analogon.encoders.word_vectors import WordTable
from analogon.errors import AnalogonError, unknown
from analogon.evaluation.blind import blind_ceiling
from analogon.evaluation.intervals import groups
from analogon.evaluation.text.answers import parse_answer
from analogon.generators.protocol import Premises
from analogon.report.tables import LEVELS
from analogon.stages.data import Data
from analogon.stages.generate import GenerateOne
from analogon.stages.questions import Questions
from analogon.stages.score import ScoreFile, WordNet
from analogon.store.store import Store
from analogon.store.stored import Stored
from analogon.sweep.direct import default_store, finished
from analogon.sweep.plan import Plan, labelled_rows, plan
from analogon.tasks.choice import DEFAULT_SOLVER, Choice
from analogon.tasks.consistency import Consistency
from analogon.tasks.generation import Generation
from analogon.tasks.planner import Planner
from analogon.tasks.retrieval import Candidates, Retrieval
from analogon.tasks.task import Cell, Task
lazy from analogon.data.check import oddities

DEFAULT_GENERATOR = "few-shot:HuggingFaceTB/SmolLM2-360M"
_QUESTIONS = (
    "These are multiple-choice questions, for `analogon choose`. Each counts here with its right choice."
)

type Name = str | os.PathLike[str]
type Set = Any  # a name, a path, or in memory: pairs, quadruples, a data frame or an Arrow table
# A name as on the command line, a map of the settings that a config takes, an object, or a list of these.
type Systems = Any
type Columns = Mapping[str, str | int] | None  # for a, b and so on: the name of a column, or its place from 1


def _taking[F: Callable[..., pa.Table]](task: type[Task]) -> Callable[[F], F]:
    """Show `help` and editors which keywords the schema gives a function."""

    def sign(verb: Any) -> Any:
        given = signature(verb, annotation_format=Format.STRING)  # which imports nothing
        more = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=field.default, annotation=field.annotation)
            for name, field in keywords(task).items()
            if name not in given.parameters
        ]
        verb.__signature__ = given.replace(parameters=[*list(given.parameters.values())[:-1], *more])
        return verb

    return sign


@_taking(Retrieval)
def retrieve(
    dataset: Set,
    encoder: Systems,
    solver: Systems = "3cosadd",
    candidates: Candidates | Sequence[Candidates] = "neither",
    *,
    distractors: Name | Mapping[str, Any] | None = None,
    per_analogy: bool = False,
    **settings: Any,
) -> pa.Table:
    """Accuracy of each encoder and solver on each candidate set; or with `per_analogy`, ranks and top answers."""
    settings["candidates"] = _listed(candidates)
    with _planned(Retrieval, dataset, [encoder, solver], settings, distractors) as planned:
        _refuse_idle(planned, settings)
        return _rows(planned.cells, per_analogy)


def _refuse_idle(planned: Plan, settings: Mapping[str, Any]) -> None:
    cells, chosen = planned.cells, planned.config.distractors.model_dump(exclude_defaults=True)
    if chosen and not any(stage.folder == "distractors" for stage in planned.stages.values()):
        option = "--distractors" if "file" in chosen else "--neighbours ('distractors')"
        raise AnalogonError(f"{option} has no effect unless --candidates is 'distractors' or 'both'.")
    if "file" in chosen and (idle := sorted(chosen.keys() - {"file"})):
        raise AnalogonError(f"'{idle[0]}' has no effect on your own file of distractors. Remove one of them.")
    if settings.get("seed") and all(cell.labels["seed"] is None for cell in cells):
        raise AnalogonError("--seed has no effect here: it seeds training, and no solver is trained.")


@_taking(Consistency)
def pcs(dataset: Set, encoder: Systems, **settings: Any) -> pa.Table:
    """How parallel each relation's offsets are, and how often b is simply the text nearest to a."""
    with _planned(Consistency, dataset, [encoder], settings) as planned:
        return _rows(planned.cells)


@_taking(Generation)
def generate(dataset: Set, generator: Systems, *, per_analogy: bool = False, **settings: Any) -> pa.Table:
    """Scores of each generator's answers, and of the `copy-c` baseline; or with `per_analogy`, the answers."""
    with _planned(Generation, dataset, [generator], settings) as planned:
        return _rows(planned.cells, per_analogy)


@_taking(Choice)
def choose(
    dataset: Set,
    scorer: Systems = None,
    encoder: Systems = None,
    solver: Systems = None,
    *,
    per_analogy: bool = False,
    **settings: Any,
) -> pa.Table:
    """Accuracy on multiple-choice questions; or with `per_analogy`, each question with the scores of its choices."""
    systems = [[] if each is None else _listed(each) for each in (scorer, encoder, solver)]
    if not any(systems[:2]):
        raise AnalogonError("Name a language model with --scorer, or an encoder with --encoder.")
    with _planned(
        Choice, dataset, [*systems[:2], systems[2] or [DEFAULT_SOLVER] * bool(systems[1])], settings
    ) as planned:
        if settings.get("seed") and all(cell.labels["seed"] is None for cell in planned.cells):
            raise AnalogonError("--seed has no effect here: it orders the options that a model is shown.")
        return _rows(planned.cells, per_analogy)


def score(dataset: Set, predictions: Name, *, split: str | None = None, columns: Columns = None) -> pa.Table:
    """Scores of answers that were made elsewhere, and of the `copy-c` baseline if they answer the whole split."""
    settings = {"split": split, "columns": columns}
    with _planned(Generation, dataset, [Generation.baseline], settings) as planned:
        (baseline,) = planned.cells
        stage = ScoreFile(baseline.stage.data, split, Generation, WordNet(), Local.of(Path(predictions)))
        given = Cell(Generation, {**baseline.labels, "generator": os.fspath(predictions)}, stage)
        answered, whole = _rows([given]), AnalogySet.load(default_store()[stage.data].path).select(split)
        return _rows([given, baseline]) if answered["n"][0].as_py() == len(whole) else answered


def check(dataset: Set, *, columns: Columns = None) -> pa.Table:
    """What was read from a set. The overall row's `oddities` says what is odd in it, one thing a line."""
    roles = {role: str(name) for role, name in (columns or {}).items()}
    with memory.named(dataset) as (label, path):
        stored = _read(path, roles)
    analogies, rows = AnalogySet.load(stored.path), []
    told = [_QUESTIONS] * ("choices" in stored.facts)
    ceilings = {} if told else blind_ceiling(analogies)
    for level, group, members in groups(analogies):
        relations = [analogies.relations[i] for i in members]
        texts = {text for r in relations for each in (r.pairs[:, 0].tolist(), *r.accepted) for text in each}
        is_all, first = level == "overall", relations[0]
        row: dict = {"dataset": label, "split": (level == "relation" and first.split) or "all"}
        row |= {"level": level, "group": group, "category": "" if is_all else first.category}
        row |= {"n": sum(map(len, relations)), "relations": len(relations)}
        row |= {"pairs": sum(len(relation.pairs) for relation in relations), "texts": len(texts)}
        row["blind_ceiling"] = ceilings.get((level, group))
        row["oddities"] = "\n".join(oddities(analogies, [*told, *stored.notes])) if is_all else ""
        rows.append(row | {"notes": "\n".join(stored.notes), "signature": stored.signature})
    return pa.Table.from_pylist(rows)


def _read(path: str, roles: Mapping[str, str]) -> Stored:
    """As analogies, or else as multiple-choice questions."""
    try:
        return default_store().get((Questions if path in OF_CHOICES else Data).of(path, roles))
    except AnalogonError:
        with suppress(AnalogonError):
            if path not in NAMES:
                return default_store().get(Questions.of(path, roles))
        raise


def solve(
    a: str,
    b: str,
    c: str,
    *,
    generator: Systems = None,
    encoder: Systems = None,
    solver: Systems = None,
    pool: Name | Sequence[str] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pa.Table:
    """Answers to a : b :: c : ?, best first: one from a generator, or five from an encoder.

    `pool` is a list of texts, a file of one a line, or a named set. It is added to the vocabulary of word
    vectors; other encoders have the starter set's texts if it is not given.
    """
    if not all(text.strip() for text in (a, b, c)):
        raise AnalogonError("a, b and c must each hold some text.")
    if encoder is not None and generator is not None:
        raise AnalogonError("Give a generator or an encoder, not both.")
    a, b, c = map(nfc, (a, b, c))
    if encoder is not None:
        if seed:
            raise AnalogonError("--seed has no effect with an encoder: it seeds a generator's sampling.")
        systems = [encoder, "3cosadd" if solver is None else solver]
        answers, notes = _nearest(Premises(a, b, c), systems, pool, device)
    elif pool is not None or solver is not None:
        option = "--solver" if pool is None else "--pool"
        raise AnalogonError(f"{option} has no effect without an encoder. Give one with --encoder.")
    else:
        generator = DEFAULT_GENERATOR if generator is None else generator
        config = _config(Generation, "starter", [generator], {"device": device, "seed": seed})
        model = Planner(config).model("generators", *config.generators)
        with TemporaryDirectory(prefix="analogon-") as folder:
            stored = Store(Path(folder), scratch=True).get(GenerateOne(model, seed, Premises(a, b, c)))
            output, notes = stored.facts["output"], stored.notes
            answers = [parse_answer(output, model.kind.answer_after, a, b, c)[0]]
    rows = [{"rank": n, "answer": d, "notes": "\n".join(notes)} for n, d in enumerate(answers, 1)]
    return pa.Table.from_pylist([{"a": a, "b": b, "c": c} | row for row in rows])


def _nearest(premises: Premises, systems: Systems, pool: Any, device: str) -> tuple[list[str], list[str]]:
    """Retrieval on a set of one analogy, whose d is c and so never a candidate, with the pool as distractors."""
    if pool is None:
        kinds = _config(Retrieval, "starter", systems, {}).encoders.values()
        has_words = all(isinstance(kind, WordTable) for kind in kinds) and all(map(is_word, premises))
        pool = [] if has_words else "starter"
    if isinstance(pool, str) and pool in NAMES:
        pool = read_named(pool).texts
    with TemporaryDirectory(prefix="analogon-") as folder:
        question, lines = Path(folder, "question.jsonl"), Path(folder, "pool.txt")
        question.write_text(json.dumps(premises._asdict() | {"d": premises.c}))
        if not isinstance(pool, str | os.PathLike):
            lines.write_text("\n".join(" ".join(text.splitlines()) for text in pool), encoding="utf-8")
            pool = lines if len(pool) else None
        settings = {"candidates": ["distractors" if pool else "neither"], "device": device}
        cells = plan(_config(Retrieval, question, systems, settings, pool)).cells
        with finished(cells, keep_data=False) as done:
            (row,) = pq.ParquetFile(done[0][1].path / "analogies.parquet").read().to_pylist()
            notes = done[0][1].notes
    return [text for column, text in row.items() if column.startswith("top") and text is not None], notes


@contextmanager
def _planned(
    task: type[Task], dataset: Set, systems: list, settings: dict, own: Any = None
) -> Iterator[Plan]:
    with memory.named(dataset) as (label, path):
        yield plan(_config(task, path, systems, settings, own, label))


def _config(
    task: type[Task], dataset: Name, systems: list, settings: dict, own: Any = None, label: str = ""
) -> Config:
    """Of one sweep, which runs this task alone. `own` is a file of distractors, or their settings."""
    for name in settings.keys() - keywords(task).keys():
        raise unknown("keyword", name, keywords(task))
    path, sweep = os.fspath(dataset), dict(settings)
    own = {"file": os.fspath(own)} if isinstance(own, str | os.PathLike) else own
    top = {"device": sweep.pop("device", "auto"), "distractors": own or {}}
    top["datasets"] = {label or path: {"path": path, "columns": sweep.pop("columns", None) or {}}}
    for key, chosen in zip(task.systems, systems, strict=True):
        top[key] = _defined(key, chosen)
        sweep[key] = list(top[key])
    sweep |= {"datasets": [label or path], "seeds": [sweep.pop("seed", 0)]} | task.alone
    return parse_config(top | {"sweeps": [sweep]}, "arguments")


def _defined(key: str, chosen: Systems) -> dict[str, Any]:
    """A config's map of these systems, each under a name of its own."""
    registry, defined = REGISTRIES[key], dict[str, Any]()
    for each in _listed(chosen):
        each = dict(each) if isinstance(each, Mapping) else {registry.key: each}
        if isinstance(thing := each.get(registry.key, ""), os.PathLike):
            thing = each[registry.key] = os.fspath(thing)
        is_named = isinstance(thing, str)
        name = label = thing if is_named else getattr(thing, "__name__", type(thing).__name__)
        while name in defined and not (is_named and defined[name] == each):
            name = f"{label}-{len(defined) + 1}" if name == label else f"{name}+"
        try:
            defined[name] = each if is_named else registry.holding(thing, name, each)
        except ValidationError as error:
            raise bad("arguments", error) from None
    return defined


def _listed(chosen: Any) -> list[Any]:
    return list(chosen) if isinstance(chosen, list | tuple) else [chosen]


def _rows(cells: Sequence[Cell], per_analogy: bool = False) -> pa.Table:
    with finished(cells) as done:
        rows = labelled_rows(done, "analogies.parquet" if per_analogy else "rows.parquet")
    by_level = (rows.filter(pc.equal(rows["level"], level)) for level in LEVELS)
    return rows if per_analogy else pa.concat_tables(by_level)
