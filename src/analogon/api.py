"""The commands as Python functions. Each returns an Arrow table with the rows that `--json` prints."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.data.words import is_word, nfc
from analogon.encoders.protocol import Encoder
from analogon.errors import AnalogonError
from analogon.cluster.launch import init, run
from analogon.notes import taking_notes
from analogon.pipeline import generation
from analogon.config.schema import Candidates, Config, Split, parse_config
from analogon.sweep.direct import default_store, finished
from analogon.sweep.plan import Cell, plan
from analogon.pipeline.retrieval import SOLVER_OPTIONS
from analogon.pipeline.rows import labelled_rows
from analogon.stages.models import plan_data
from analogon.report.tables import LEVELS
from analogon.solvers.protocol import Solver
lazy from analogon.data.check import oddities
lazy from analogon.data.named import NAMES, read_named
lazy from analogon.evaluation.intervals import groups

__all__ = ["check", "generate", "init", "pcs", "retrieve", "run", "score", "solve"]

DEFAULT_GENERATOR = "google/flan-t5-base"


class KeyedVectors(Protocol):
    index_to_key: list[str]
    vectors: Any


class Generates(Protocol):
    def generate(self, premises: Any, seed: int) -> Any: ...


type Name = str | os.PathLike[str]
# A map holds the settings that the config takes for one encoder, solver or generator.
type EncoderLike = Name | Encoder | KeyedVectors | Mapping[str, Any]
type SolverLike = Name | Solver | Callable[..., Any] | Mapping[str, Any]
type GeneratorLike = Name | Generates | Mapping[str, Any]
type Case = Literal["exact", "fold"]
type Vocabulary = Literal["own", "set"]
type Columns = Mapping[str, str | int]  # for a, b and so on: the name of a column, or its place from 1


def retrieve(
    dataset: Name,
    encoder: EncoderLike | list[EncoderLike],
    solver: SolverLike | list[SolverLike] = "3cosadd",
    candidates: Candidates | Sequence[Candidates] = "neither",
    *,
    split: Split | None = None,
    distractors: Name | Mapping[str, Any] | None = None,
    columns: Columns | None = None,
    case: Case | None = None,
    vocabulary: Vocabulary | None = None,
    max_vocab: int | None = None,
    oov: Literal["skip", "miss"] = "skip",
    seed: int = 0,
    device: str = "auto",
    per_analogy: bool = False,
) -> pa.Table:
    """Accuracy of each encoder and solver on each candidate set; or with `per_analogy`, ranks and top answers."""
    sweep: dict[str, Any] = {
        "split": split,
        "case": case,
        "max_vocab": max_vocab,
        "oov": oov,
        "seeds": [seed],
        "pcs": False,
    }
    sweep |= {"candidates": _listed(candidates), "vocabulary": vocabulary}
    top = {"device": device, "distractors": _distractors(distractors)}
    planned = plan(*_config(dataset, sweep, top, columns, encoders=encoder, solvers=solver))
    cells, chosen = planned.cells, planned.config.distractors.model_dump(exclude_defaults=True)
    if chosen and not any(each.stage == "distractors" for each in planned.artefacts.values()):
        option = (
            "--distractors"
            if "file" in chosen
            else "--neighbours"
            if "neighbours" in chosen
            else "'distractors'"
        )
        raise AnalogonError(f"{option} has no effect unless --candidates is 'distractors' or 'both'.")
    if "file" in chosen and (idle := sorted(chosen.keys() - {"file"})):
        raise AnalogonError(f"'{idle[0]}' has no effect on your own file of distractors. Remove one of them.")
    if seed and all(cell.labels["seed"] is None for cell in cells):
        raise AnalogonError(
            "--seed has no effect here: it seeds training, and none of these solvers is trained."
        )
    return _rows(cells, "analogies.parquet" if per_analogy else "rows.parquet")


def pcs(
    dataset: Name,
    encoder: EncoderLike | list[EncoderLike],
    *,
    split: Split | None = None,
    columns: Columns | None = None,
    case: Case | None = None,
    vocabulary: Vocabulary | None = None,
    max_vocab: int | None = None,
    device: str = "auto",
) -> pa.Table:
    """How parallel each relation's offsets are, and how often b is simply the text nearest to a."""
    sweep: dict[str, Any] = {"split": split, "case": case, "max_vocab": max_vocab, "solvers": []}
    sweep["vocabulary"] = vocabulary
    return _rows(plan(*_config(dataset, sweep, {"device": device}, columns, encoders=encoder)).cells)


def generate(
    dataset: Name,
    generator: GeneratorLike | list[GeneratorLike],
    *,
    split: Split | None = None,
    columns: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
    device: str = "auto",
    per_analogy: bool = False,
) -> pa.Table:
    """Scores of each generator's answers, and of the `copy-c` baseline; or with `per_analogy`, the answers."""
    sweep = {"split": split, "sample": sample, "seeds": [seed]}
    cells = plan(*_config(dataset, sweep, {"device": device}, columns, generators=generator)).cells
    return _rows(cells, "analogies.parquet" if per_analogy else "rows.parquet")


def score(
    dataset: Name, predictions: Name, *, split: Split | None = None, columns: Columns | None = None
) -> pa.Table:
    """Scores of answers that were made elsewhere, and of the `copy-c` baseline if they answer the whole split."""
    (baseline,) = plan(*_config(dataset, {"split": split}, {}, columns, generators="copy-c")).cells
    scored = generation.plan_scoring(baseline.artefact.inputs["data"], Path(predictions), split)
    given = Cell("generation", {**baseline.labels, "generator": os.fspath(predictions)}, scored)
    answered = _rows([given])
    whole = AnalogySet.load(default_store().path(scored.inputs["data"])).select(split)
    return _rows([given, baseline]) if answered["n"][0].as_py() == len(whole) else answered


def check(dataset: Name, *, columns: Columns | None = None) -> pa.Table:
    """What was read from a set. The overall row's `oddities` says what is odd in it, one thing a line."""
    stored = default_store().get(
        plan_data(os.fspath(dataset), {role: str(name) for role, name in (columns or {}).items()})
    )
    analogies, rows = AnalogySet.load(stored.path), []
    for level, group, members in groups(analogies):
        relations = [analogies.relations[i] for i in members]
        texts = {text for r in relations for each in (r.pairs[:, 0].tolist(), *r.accepted) for text in each}
        rows.append(
            {
                "dataset": os.fspath(dataset),
                "split": (level == "relation" and relations[0].split) or "all",
                "level": level,
                "group": group,
                "category": "" if level == "overall" else relations[0].category,
                "n": sum(map(len, relations)),
                "relations": len(relations),
                "pairs": sum(len(relation.pairs) for relation in relations),
                "texts": len(texts),
                "oddities": "\n".join(oddities(analogies, stored.notes)) if level == "overall" else "",
                "notes": "\n".join(stored.notes),
                "signature": stored.signature,
            }
        )
    return pa.Table.from_pylist(rows)


def solve(
    a: str,
    b: str,
    c: str,
    *,
    generator: GeneratorLike | None = None,
    encoder: EncoderLike | None = None,
    solver: SolverLike | None = None,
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
        answers, notes = _nearest((a, b, c), encoder, "3cosadd" if solver is None else solver, pool, device)
    elif pool is not None or solver is not None:
        raise AnalogonError(
            f"--{'solver' if pool is None else 'pool'} has no effect without an encoder. Give one with --encoder."
        )
    else:
        generator = {"model": DEFAULT_GENERATOR, "greedy": True} if generator is None else generator
        config, live = _config("starter", {}, {"device": device}, generators=generator)
        ((name, settings),) = config.generators.items()
        with taking_notes() as notes:
            answers = [generation.solve(a, b, c, settings, seed, device, live.get(name))]
    return pa.Table.from_pylist(
        [
            {"a": a, "b": b, "c": c, "rank": n, "answer": d, "notes": "\n".join(notes)}
            for n, d in enumerate(answers, 1)
        ]
    )


def _nearest(
    premises: tuple[str, str, str], encoder: EncoderLike, solver: SolverLike, pool: Any, device: str
) -> tuple[list[str], list[str]]:
    """Retrieval on a set of one analogy, whose d is c and so never a candidate, with the pool as distractors."""
    if pool is None:
        has_vocabulary = hasattr(encoder, "index_to_key") or (
            isinstance(encoder, str | Path) and Path(encoder).is_file()
        )
        pool = [] if has_vocabulary and all(map(is_word, premises)) else "starter"
    if isinstance(pool, str) and pool in NAMES:
        pool = read_named(pool).texts
    with TemporaryDirectory(prefix="analogon-") as folder:
        question, lines = Path(folder, "question.jsonl"), Path(folder, "pool.txt")
        question.write_text(json.dumps(dict(zip("abcd", (*premises, premises[2]), strict=True))))
        if not isinstance(pool, str | os.PathLike):
            lines.write_text("\n".join(" ".join(text.splitlines()) for text in pool), encoding="utf-8")
            pool = lines if len(pool) else None
        sweep = {"candidates": ["distractors" if pool else "neither"], "pcs": False}
        top = {"device": device, "distractors": _distractors(pool)}
        cells = plan(*_config(question, sweep, top, encoders=encoder, solvers=solver)).cells
        with finished(cells, keep_data=False) as done:
            (row,) = pq.ParquetFile(done[0][1].path / "analogies.parquet").read().to_pylist()
            notes = done[0][1].notes
    return [text for column, text in row.items() if column.startswith("top") and text is not None], notes


def _config(
    dataset: Name, sweep: dict[str, Any], top: dict[str, Any], columns: Columns | None = None, **models: Any
) -> tuple[Config, dict[str, Any]]:
    """The config of one sweep, and the objects that its names stand for."""
    live: dict[str, Any] = {}
    if columns:
        top["datasets"] = {os.fspath(dataset): {"path": os.fspath(dataset), "columns": columns}}
    for kind, chosen in models.items():
        key, defined = "method" if kind == "solvers" else "model", top.setdefault(kind, {})
        for each in _listed(chosen):
            if isinstance(each, str | os.PathLike):
                each = {key: os.fspath(each)}
            in_memory = not isinstance(each, Mapping)
            name = label = (
                getattr(each, "__name__", type(each).__name__) if in_memory else str(each.get(key, ""))
            )
            if not in_memory and defined.get(name) == each:
                continue
            while name in defined or name in live:
                name = f"{label}-{len(defined) + len(live) + 1}" if name == label else f"{name}+"
            if in_memory:
                live[name], each = each, {key: next(iter(SOLVER_OPTIONS)) if kind == "solvers" else name}
            defined[name] = dict(each)
        sweep[kind] = list(defined)
    return parse_config({**top, "sweeps": [{"datasets": [os.fspath(dataset)], **sweep}]}, "arguments"), live


def _listed(chosen: Any) -> list[Any]:
    return list(chosen) if isinstance(chosen, list | tuple) else [chosen]


def _distractors(chosen: Name | Mapping[str, Any] | None) -> Mapping[str, Any]:
    return {"file": os.fspath(chosen)} if isinstance(chosen, str | os.PathLike) else chosen or {}


def _rows(cells: Sequence[Cell], file: str = "rows.parquet") -> pa.Table:
    with finished(cells) as done:
        rows = labelled_rows(done, file)
    if "level" not in rows.column_names:
        return rows
    return pa.concat_tables(rows.filter(pc.equal(rows["level"], level)) for level in LEVELS)
