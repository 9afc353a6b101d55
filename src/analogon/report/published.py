"""Figures from elsewhere, for the cells of a run that were made the same way."""

import json
from collections.abc import Iterator, Sequence

from analogon.data.analogies import AnalogySet
from analogon.data.words import nfc
from analogon.digests import fingerprint
from analogon.generators import prompt
from analogon.report.boards import Board, Entry, notes_on
from analogon.report.results import CellFiles, Upstream
from analogon.report.tables import Table

SATS = "Blain-Montesano and Langlais (2024)"
KATO = "Kato and Hidaka"
OURS = "Analogon's separate float64 implementation"

# `content` of the public sets as they are published. A copy under any name matches, and an edited one does not.
SETS = {"d8251a9ac76570f5": "sats test", "a2e391bd503fd69f": "sats all", "46e54cb0e3e73bd6": "google all"}

_TEXT_SCORES = ("exact_match", "wer", "meteor", "bleu")
_TABLE_5 = {
    ("end-to-end", "google/flan-t5-base"): (0.03, 0.92, 0.38, 0.14),
    ("seq2seq", "google/flan-t5-base"): (0.00, 1.10, 0.31, 0.10),
    ("seq2seq", "google/flan-t5-large"): (0.01, 0.92, 0.42, 0.16),
    ("prompted", "google/flan-t5-base"): (0.00, 1.84, 0.27, 0.05),
    ("prompted", "google/flan-t5-large"): (0.00, 0.94, 0.40, 0.14),
    ("prompted", "google/flan-t5-xl"): (0.01, 0.98, 0.37, 0.13),
    ("prompted", "google/flan-t5-xxl"): (0.02, 0.94, 0.41, 0.16),
}
_COPY_C = {"wer": 0.86, "meteor": 0.54, "bleu": 0.23}
_SAMPLING = {"eta": 6e-4, "top_k": 50, "temperature": 1.0}
_TRAINING: dict[tuple[str, str], dict[str, object]] = {
    ("end-to-end", "google/flan-t5-base"): {"learning_rate": 1e-4, "epochs": 1, "solver": "3cosadd"},
    ("seq2seq", "google/flan-t5-base"): {"learning_rate": 3e-5, "epochs": 3},
    ("seq2seq", "google/flan-t5-large"): {"learning_rate": 1e-5, "epochs": 3},
}

_3COSMUL, _MPNET = "3cosmul,epsilon=0.001", "sentence-transformers/all-mpnet-base-v2"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_ON_GOOGLE = {"3cosadd": 0.736, _3COSMUL: 0.752, "adaptive,m1=weights,m2=weights,scale=1.0": 0.783}
_CELLS = (("3cosadd", "neither"), ("3cosadd", "premises"), (_3COSMUL, "neither"), (_3COSMUL, "premises"))
_CATEGORIES = ("encyclopedic", "lexical", "semantic", "syntactic")
_FLOAT64 = {  # top-1 in `_CELLS`, and PCS in `_CATEGORIES`
    "google-bert/bert-base-uncased": ((0.6062, 0.0695, 0.6079, 0.1195), (0.624, 0.843, 0.633, 0.818)),
    _MPNET: ((0.8222, 0.0678, 0.8135, 0.2062), (0.818, 0.798, 0.609, 0.735)),
    _MINILM: ((0.7704, 0.0747, 0.7652, 0.1945), (0.763, 0.784, 0.601, 0.767)),
}

_NOTES = {
    f"{SATS}, Table 5, baseline": "The paper's baseline row is copy-c over all relations, "
    "although its caption names the test split.",
    f"{SATS}, Table 5, prompted": "The paper's prompt has other worked examples than ours, "
    "and its released code loads the models in 4 bits.",
    KATO: "Kato and Hidaka's vectors are recognised by their shape: 3,000,000 words of width 300.",
    OURS: "The float64 values are a check on this code, and come from no paper.",
}

type Figure = tuple[str, str, str, str]  # a score, its group, the figure as it was printed, and whose it is


def published_table(boards: Sequence[Board]) -> Table:
    rows = []
    shown: dict[Entry, None] = {}
    for board in boards:
        if not board.finished or not (known := SETS.get(content(board.analogies))):
            continue
        for entry in board.finished:
            for score, group, theirs, source in _FIGURES.get(board.score, lambda *_: ())(entry, known):
                ours = entry.mean(score, "overall" if group == "all" else "category", group)
                about = [score, *([] if group == "all" else [group]), *filter(None, [entry.candidates])]
                row = {"dataset": board.place, "system": entry.name, "score": ", ".join(about)}
                if ours is not None:
                    rows.append(row | {"source": source, "this_run": ours, "theirs": theirs})
                    shown[entry] = None
    rows.sort(key=lambda row: (row["source"] == OURS, row["system"]))
    notes = tuple(note for source, note in _NOTES.items() if any(row["source"] == source for row in rows))
    notes += notes_on(list(shown))
    labels = ("dataset", "system", "score", "source")
    title = "This run beside figures from elsewhere"
    return Table("published", title, labels, ("this_run", "theirs"), rows, notes)


def content(analogies: AnalogySet) -> str:
    """A digest of the candidates, and of what each relation asks. Names and the relations' order are left out."""
    return fingerprint([sorted(map(nfc, analogies.texts)), sorted(map(json.dumps, asked_in(analogies)))])


def asked_in(analogies: AnalogySet) -> list[list]:
    """For each relation, its first texts, their answers, and any list of questions."""
    texts = list(map(nfc, analogies.texts))
    return [
        [
            [texts[first] for first in r.pairs[:, 0].tolist()],
            [[texts[answer] for answer in accepted] for accepted in r.accepted],
            None if r.listed is None else r.listed.tolist(),
        ]
        for r in analogies.relations
    ]


def _retrieval(entry: Entry, known: str) -> Iterator[Figure]:
    if entry.has_no_model:
        return
    cell = (entry.cell.signature["solver"], entry.candidates)
    if known == "sats test" and (model := _plain_encoder(entry.cell)) in _FLOAT64 and cell in _CELLS:
        yield "top1", "all", f"{_FLOAT64[model][0][_CELLS.index(cell)]:.4f}", OURS
    if known == "google all" and cell[1] == "neither" and _is_google_news(entry) and cell[0] in _ON_GOOGLE:
        yield "top1", "all", f"{_ON_GOOGLE[cell[0]]:.3f}", KATO


def _consistency(entry: Entry, known: str) -> Iterator[Figure]:
    if known == "sats test" and (model := _plain_encoder(entry.cell)) in _FLOAT64:
        for category, pcs in zip(_CATEGORIES, _FLOAT64[model][1], strict=True):
            yield "pcs", category, f"{pcs:.3f}", OURS
        if model == _MPNET:
            yield "nearest_is_b", "encyclopedic", "0.46", f"{SATS}, section 3.2"


def _generation(entry: Entry, known: str) -> Iterator[Figure]:
    if entry.mean("n") != len(entry.cell.analogies or ()):
        return
    if known == "sats all" and entry.is_baseline:
        for score, value in _COPY_C.items():
            yield score, "all", f"{value:.2f}", f"{SATS}, Table 5, baseline"
    if known == "sats test" and (method := _papers_generator(entry.cell)) in _TABLE_5:
        for score, value in zip(_TEXT_SCORES, _TABLE_5[method], strict=True):
            yield score, "all", f"{value:.2f}", f"{SATS}, Table 5, {method[0]}"


def _plain_encoder(cell: CellFiles) -> str:
    """The hub's name of an encoder that is read with no prompt and no folding of case."""
    model = cell.signature["encoder"].partition("@")[0]
    is_output = "layer" not in cell.signature and cell.signature.get("pooling") in (None, "own", "mean")
    if not is_output or "prompt" in cell.signature or cell.signature["case"] != "exact":
        return ""
    return "google-bert/bert-base-uncased" if model == "bert-base-uncased" else model


def _is_google_news(entry: Entry) -> bool:
    """The whole of it: with fewer words, or with case folded, the scores are others."""
    shapes = [(each.facts["words"], each.facts["width"]) for each in _stage(entry.cell, "vectors")]
    whole = entry.cell.signature.get("vocabulary") == 3_000_000 and entry.mean("coverage") == 1
    return shapes == [(3_000_000, 300)] and whole and entry.cell.signature["case"] == "exact"


def _papers_generator(cell: CellFiles) -> tuple[str, str]:
    """The method and the hub model, or blanks where a setting is not the paper's."""
    settings, nothing = _stage(cell, "generate")[0].settings, ("", "")
    model = next((each.settings["model"] for each in _stage(cell, "fetch") if "commit" in each.facts), "")
    if settings.get("sampling") != _SAMPLING or "reduced" in cell.signature:
        return nothing
    if settings["kind"] == "prompted":
        ours = settings["template"] == prompt.read_template(prompt.NAMED["paper"]) and "shots" not in settings
        as_given = (settings["max_new_tokens"], cell.signature.get("separator")) == (200, prompt.SEPARATOR)
        return ("prompted", model) if ours and as_given else nothing
    for trained in (*_stage(cell, "train_seq2seq"), *_stage(cell, "train_end_to_end")):
        method = (trained.settings["task"], model)
        wanted = _TRAINING.get(method, {}) | {"batch_size": 64}
        if settings["max_new_tokens"] == 300 and wanted.items() <= trained.settings.items():
            return method if all(map(_papers_warmup, _stage(cell, "fetch"))) else nothing
    return nothing


def _papers_warmup(fetched: Upstream) -> bool:
    corpora = [corpus and corpus["dataset"] for corpus in fetched.settings.get("corpora", [])]
    return corpora in ([], ["sentence-transformers/reddit-title-body", "olm/olm-wikipedia-20221220"])


def _stage(cell: CellFiles, stage: str) -> list[Upstream]:
    return [each for each in cell.upstream if each.stage == stage]


_FIGURES = {"top1": _retrieval, "pcs": _consistency, "match": _generation}
