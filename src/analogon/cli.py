"""The `analogon` command. Its imports wait until a command runs, so that `--help` answers at once."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import analogon
from analogon.errors import AnalogonError
from analogon.progress import notice
lazy from analogon.extension import is_factory
lazy from analogon.cluster.launch import launch
lazy from analogon.pipeline.retrieval import SOLVER_OPTIONS
lazy from analogon.report.listing import answers_listing, check_listing, scores_listing

app = typer.Typer(
    help="Measure how well embedding models and language models solve analogies (a : b :: c : ?).",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_INTERRUPTED = 130  # the status that typer, like a shell, gives for Ctrl-C
_ENCODER = "A Hugging Face id or folder, a word-vector file, or module:factory."
_GENERATOR = "An id or folder, copy-a, copy-b, copy-c, openai:MODEL, guided:MODEL, or module:factory."
_SOLVER = (
    "3cosadd (the default), 3cosmul, pairdistance, nearest-c, 3cosavg, adaptive, adaptive-heldout, "
    "feedforward, abelian, calibrated, reranked, a trained solver's folder, or module:factory."
)

Dataset = Annotated[str, Argument(help="starter, sats, google, bats, msr, or the path of a file or folder.")]
Encoders = Annotated[list[str], Option("--encoder", help=f"{_ENCODER} May repeat.")]
Split = Annotated[
    str | None, Option(help="train, validation, test or all. By default test, if the set has splits.")
]
Case = Annotated[
    str | None,
    Option(
        help="exact or fold. By default fold among a vocabulary, unless that merges two of the set's words."
    ),
]
Vocabulary = Annotated[
    str | None,
    Option(
        help="Word vectors compete among their own words, or the set's. By default own, or set beside other encoders."
    ),
]
Columns = Annotated[
    str | None, Option(help="Which columns of your file are which: a=singular,b=plural or a=1,b=2.")
]
MaxVocab = Annotated[int | None, Option(help="Word vectors: use this many first rows. By default 300,000.")]
Pooling = Annotated[str, Option(help="auto; mean for transformers; sum or fasttext for word vectors.")]
Prefix = Annotated[str | None, Option("--prompt", help="Text to put before each text, such as 'query: '.")]
Precision = Annotated[
    str, Option(help="Transformers: float32, or int8, which is faster on a CPU and less exact.")
]
Trusted = Annotated[
    bool, Option("--trusted", help="Let the model load pickled weights and run its own code.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Seed = Annotated[int, Option(help="Seeds sampling and training.")]
Json = Annotated[bool, Option("--json", help="Print one JSON array of rows.")]


def _version(asked: bool) -> None:
    if asked:
        print(analogon.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def retrieve(
    dataset: Dataset,
    encoder: Encoders,
    solver: Annotated[list[str] | None, Option(help=f"{_SOLVER} May repeat.")] = None,
    candidates: Annotated[
        list[str] | None, Option(help="neither (the default), distractors, premises or both. May repeat.")
    ] = None,
    split: Split = None,
    distractors: Annotated[str | None, Option(help="A file of your own distractors, one a line.")] = None,
    neighbours: Annotated[
        str, Option(help="Replace words by 'spelling', or from a word-vector file.")
    ] = "spelling",
    columns: Columns = None,
    case: Case = None,
    vocabulary: Vocabulary = None,
    max_vocab: MaxVocab = None,
    oov: Annotated[str, Option(help="skip or miss an analogy that has an unknown word.")] = "skip",
    scale: Annotated[
        float | None, Option(help="Adaptive solvers: the vectors' length. By default 1.")
    ] = None,
    m1: Annotated[str | None, Option(help="Adaptive solvers: weights (the default) or identity.")] = None,
    m2: Annotated[str | None, Option(help="Adaptive solvers: weights (the default) or identity.")] = None,
    epsilon: Annotated[float | None, Option(help="3cosmul: by default 0.001.")] = None,
    pooling: Pooling = "auto",
    prompt: Prefix = None,
    precision: Precision = "float32",
    trusted: Trusted = False,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Find each answer among candidates, by an encoder's vectors."""
    given = {"scale": scale, "m1": m1, "m2": m2, "epsilon": epsilon}
    tuning = {name: value for name, value in given.items() if value is not None}
    solvers = [
        {"method": method} | {name: tuning[name] for name in SOLVER_OPTIONS.get(method, ()) if name in tuning}
        for method in solver or ["3cosadd"]
    ]
    if unused := [name for name in tuning if all(name not in each for each in solvers)]:
        raise AnalogonError(f"None of the chosen solvers takes --{unused[0]}.")
    arguments: dict[str, Any] = {
        "encoder": _defined(encoder, pooling=pooling, prompt=prompt, precision=precision, trusted=trusted),
        "solver": solvers,
        "candidates": candidates or ("distractors" if distractors else "neither"),
        "distractors": {"file": distractors, "neighbours": neighbours},
    }
    arguments |= {
        "split": split,
        "columns": _roles(columns),
        "case": case,
        "vocabulary": vocabulary,
        "max_vocab": max_vocab,
        "oov": oov,
        "seed": seed,
        "device": device,
    }
    _show("Retrieval", lambda: analogon.retrieve(dataset, **arguments), as_json)


@app.command()
def pcs(
    dataset: Dataset,
    encoder: Encoders,
    split: Split = None,
    columns: Columns = None,
    case: Case = None,
    vocabulary: Vocabulary = None,
    max_vocab: MaxVocab = None,
    pooling: Pooling = "auto",
    prompt: Prefix = None,
    precision: Precision = "float32",
    trusted: Trusted = False,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Measure how parallel each relation's offsets are."""
    encoders = _defined(encoder, pooling=pooling, prompt=prompt, precision=precision, trusted=trusted)
    arguments: dict[str, Any] = {"split": split, "case": case, "max_vocab": max_vocab, "device": device}
    arguments |= {"columns": _roles(columns), "vocabulary": vocabulary}
    _show("Consistency of offsets", lambda: analogon.pcs(dataset, encoders, **arguments), as_json)


@app.command()
def generate(
    dataset: Dataset,
    generator: Annotated[list[str], Option(help=f"{_GENERATOR} May repeat.")],
    split: Split = None,
    columns: Columns = None,
    sample: Annotated[
        int | None, Option(help="Answer this many analogies, spread over the relations.")
    ] = None,
    seed: Seed = 0,
    greedy: Annotated[
        bool, Option("--greedy", help="Take the likeliest token, instead of sampling.")
    ] = False,
    prompt: Annotated[str | None, Option(help="A prompt template file of your own.")] = None,
    precision: Annotated[str | None, Option(help="float32, bfloat16, float16 or 4bit.")] = None,
    trusted: Trusted = False,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Have a language model write each answer, and score what it wrote."""
    given = {"greedy": greedy, "prompt": prompt, "precision": precision, "trusted": trusted}
    chosen = {name: value for name, value in given.items() if value}
    if chosen and all(name.startswith("copy-") for name in generator):
        raise AnalogonError(f"--{min(chosen)} has no effect on a baseline that copies. Remove it.")
    generators: Any = [{"model": name} | ({} if name.startswith("copy-") else chosen) for name in generator]
    arguments: dict[str, Any] = {"split": split, "sample": sample, "seed": seed, "device": device}
    _show(
        "Generation",
        lambda: analogon.generate(dataset, generators, columns=_roles(columns), **arguments),
        as_json,
    )


@app.command()
def score(
    dataset: Dataset,
    predictions: Annotated[str, Argument(help="A table with the columns a, b, c and answer.")],
    split: Split = None,
    columns: Columns = None,
    as_json: Json = False,
) -> None:
    """Score answers that were made elsewhere."""
    arguments: dict[str, Any] = {"split": split, "columns": _roles(columns)}
    _show("Generation", lambda: analogon.score(dataset, predictions, **arguments), as_json)


@app.command()
def check(dataset: Dataset, columns: Columns = None, as_json: Json = False) -> None:
    """Show what was read from a set, and what is odd in it."""
    _show(check_listing, lambda: analogon.check(dataset, columns=_roles(columns)), as_json)


@app.command()
def solve(
    a: str,
    b: str,
    c: str,
    generator: Annotated[str | None, Option(help=_GENERATOR)] = None,
    encoder: Annotated[str | None, Option(help=_ENCODER)] = None,
    solver: Annotated[str | None, Option(help="With --encoder: the solver. By default 3cosadd.")] = None,
    pool: Annotated[
        str | None, Option(help="With --encoder: a file of candidates, one a line, or a named set.")
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Answer one analogy: A is to B as C is to what?"""
    arguments: dict[str, Any] = {"generator": generator, "encoder": encoder, "solver": solver, "pool": pool}
    _show(answers_listing, lambda: analogon.solve(a, b, c, **arguments, seed=seed, device=device), as_json)


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    arguments: Annotated[list[str] | None, Argument(metavar="[CONFIG] [SNAKEMAKE OPTIONS]...")] = None,
    as_json: Json = False,
) -> None:
    """Run a config's sweeps through Snakemake, and print the tables.

    CONFIG is config/config.yaml if there is one here, else the starter sweep.
    """
    options = list(arguments or [])
    config = options.pop(0) if options and not options[0].startswith("-") else None
    if as_json:
        print(json.dumps(analogon.run(config, options).to_pylist()))
    elif folder := launch(config, options):
        print((folder / "summary.txt").read_text(encoding="utf-8"))
        print(f"Tables: {folder}\nReport: {folder / 'report.html'}")


@app.command()
def init(folder: Annotated[str, Argument()] = ".") -> None:
    """Write a commented config and a SLURM profile to edit."""
    print(*analogon.init(folder), sep="\n")


def _defined(models: list[str], trusted: bool, **settings: Any) -> list[Any]:
    """Of several encoders, --trusted is for those that take it."""
    takers = [name for name in models if not (is_factory(name) or Path(name).is_file())] or models
    return [{"model": name, "trusted": trusted and name in takers, **settings} for name in models]


def _roles(columns: str | None) -> dict[str, str]:
    named = [[part.strip() for part in each.split("=", 1)] for each in columns.split(",")] if columns else []
    roles = {each[0]: each[-1] for each in named if len(each) == 2}
    if len(roles) < len(named):
        raise AnalogonError("--columns names each role once, with commas between them: a=singular,b=plural.")
    return roles


def _show(listing: str | Callable[[Any], str], work: Callable[[], Any], as_json: bool) -> None:
    with redirect_stdout(sys.stderr):  # a user's factory may print
        rows = work()
    if as_json:
        print(json.dumps(rows.to_pylist()))
    else:
        print(scores_listing(listing, rows) if isinstance(listing, str) else listing(rows), end="")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="analogon")
    except AnalogonError as error:
        sys.exit(f"Error: {error}")
    except (KeyboardInterrupt, SystemExit) as stop:
        if getattr(stop, "code", _INTERRUPTED) != _INTERRUPTED:
            raise
        notice("Interrupted. Finished results are kept, and the same command goes on from them.")
        sys.exit(_INTERRUPTED)
