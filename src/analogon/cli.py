"""The `analogon` command. Its imports wait until a command runs, so that `--help` answers at once."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from inspect import Signature, signature
from typing import Annotated, Any

import typer
from typer import Argument, Option

import analogon
from analogon.errors import AnalogonError, printable
from analogon.progress import notice
lazy from analogon import options
lazy from analogon.cluster.launch import launch
lazy from analogon.report.couples_listing import comparison_listing
lazy from analogon.report.listing import answers_listing, check_listing, scores_listing, store_listing
lazy from analogon.sweep.comparing import comparison
lazy from analogon.sweep.direct import default_store
lazy from analogon.sweep.space import chosen_store

_HELP = "Measure how well embedding models and language models solve analogies (a : b :: c : ?)."
_PLAIN: dict[str, Any] = {"rich_markup_mode": None, "pretty_exceptions_enable": False}
app = typer.Typer(help=_HELP, no_args_is_help=True, add_completion=False, **_PLAIN)
store = typer.Typer(help="See what takes the store's space, and free it.", no_args_is_help=True, **_PLAIN)
app.add_typer(store, name="store")

_INTERRUPTED = 130  # the status that typer, like a shell, gives for Ctrl-C
_verbs: dict[str, tuple[Any, list[Any], tuple[str, ...]]] = {}

Dataset = Annotated[
    str, Argument(help="starter, grid, sats, google, bats, msr, costra, or a file or folder.")
]
Questions = Annotated[str, Argument(help="u2, u4, google-mc, bats-mc, or a file or folder.")]
Predictions = Annotated[str, Argument(help="A table with the columns a, b, c and answer.")]
Pool = Annotated[str | None, Option(help="With --encoder: a file of candidates, one a line, or a named set.")]
RunArguments = Annotated[list[str] | None, Argument(metavar="[CONFIG] [SNAKEMAKE OPTIONS]...")]
Compared = Annotated[
    str, Argument(help='A run\'s folder, a system such as "MiniLM-L6 3cosadd", or FOLDER:SYSTEM.')
]
Results = Annotated[
    str | None, Option(help="The results folder. By default ./results, else that of the commands.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON array of rows.")]


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(analogon.__version__)
        raise typer.Exit


def _verb[F: Callable[..., None]](*names: str) -> Callable[[F], F]:
    """A command that calls the API's function of its name. `main` gives it its options from the schema."""

    def register(command: Any) -> Any:
        *own, _ = signature(command).parameters.values()
        _verbs[command.__name__], command.__signature__ = (command, own, names), Signature(own)
        return app.command()(command)

    return register


@_verb("distractors", "neighbours")
def retrieve(dataset: Dataset, as_json: Json = False, **given: Any) -> None:
    """Find each answer among candidates, by an encoder's vectors."""
    _show("retrieve", [dataset], given, as_json)


@_verb()
def pcs(dataset: Dataset, as_json: Json = False, **given: Any) -> None:
    """Measure how parallel each relation's offsets are."""
    _show("pcs", [dataset], given, as_json)


@_verb()
def generate(dataset: Dataset, as_json: Json = False, **given: Any) -> None:
    """Have a language model write each answer, and score what it wrote."""
    _show("generate", [dataset], given, as_json)


@_verb()
def choose(dataset: Questions, as_json: Json = False, **given: Any) -> None:
    """Pick among each question's choices, with a language model or an encoder."""
    _show("choose", [dataset], given, as_json)


@_verb("split", "columns")
def score(dataset: Dataset, predictions: Predictions, as_json: Json = False, **given: Any) -> None:
    """Score answers that were made elsewhere."""
    listing = partial(scores_listing, options.COMMANDS["generate"])
    _show("score", [dataset, predictions], given, as_json, listing)


@_verb("columns")
def check(dataset: Dataset, as_json: Json = False, **given: Any) -> None:
    """Show what was read from a set, and what is odd in it."""
    _show("check", [dataset], given, as_json, check_listing)


@_verb("seed", "device")
def solve(a: str, b: str, c: str, pool: Pool = None, as_json: Json = False, **given: Any) -> None:
    """Answer one analogy: A is to B as C is to what?"""
    _show("solve", [a, b, c], given | {"pool": pool}, as_json, answers_listing)


@app.command(context_settings={"ignore_unknown_options": True})
def run(arguments: RunArguments = None, as_json: Json = False) -> None:
    """Run a config's sweeps through Snakemake, and print the tables.

    CONFIG is config/config.yaml if there is one here, else the starter sweep.
    """
    rest = list(arguments or [])
    config = rest.pop(0) if rest and not rest[0].startswith("-") else None
    if as_json:
        print(json.dumps(analogon.run(config, rest).to_pylist()))
    elif folder := launch(config, rest):
        print((folder / "summary.txt").read_text(encoding="utf-8"))
        print(f"Tables: {folder}\nReport: {folder / 'report.html'}")


@app.command()
def init(folder: Annotated[str, Argument()] = ".") -> None:
    """Write a commented config and a SLURM profile to edit."""
    print(*analogon.init(folder), sep="\n")


@app.command()
def compare(
    first: Compared,
    second: Compared,
    run: Annotated[str | None, Option(help="The run of a system. By default the only one here.")] = None,
    dataset: Annotated[str | None, Option(help="Only on this set.")] = None,
    candidates: Annotated[str | None, Option(help="Only on this candidate set.")] = None,
    changed: Annotated[bool, Option("--changed", help="Print every analogy that changed.")] = False,
    as_json: Json = False,
) -> None:
    """Test whether two systems, or two runs, really differ."""
    found = comparison(first, second, run, dataset, candidates)
    if as_json:
        print(json.dumps((found.changed() if changed else found.rows).to_pylist()))
    else:
        print(comparison_listing(found, changed), end="")


@app.command()
def doctor(
    device: Annotated[str, Option(help="auto, cpu, cuda or mps.")] = "auto",
    results: Annotated[str, Option(help="The folder whose locks are tried.")] = "results",
    only: Annotated[list[str] | None, Option(help="Just this check. May repeat.")] = None,
    profile: Annotated[str | None, Option(help="Send it to a cluster, as `run --profile` would.")] = None,
    gpus: Annotated[int | None, Option(help="With --profile: how many to ask for. By default 1.")] = None,
    as_json: Json = False,
) -> None:
    """Check that every path works on this machine's device, and say how fast."""
    with redirect_stdout(sys.stderr):
        given: dict[str, Any] = {"device": device, "results": results, "profile": profile, "gpus": gpus}
        rows = analogon.doctor(only=only or (), **given).to_pylist()
    lines = [f"{row['status']:8}{row['check']:26}{row['found']} {row['advice']}".rstrip() for row in rows]
    print(json.dumps(rows) if as_json else printable("\n".join(lines)))
    if any(row["status"] == "FAILED" for row in rows):
        raise typer.Exit(1)


@store.command("list")
def store_list(
    results: Results = None,
    every: Annotated[bool, Option("--all", help="Name everything, and not just the largest.")] = False,
    as_json: Json = False,
) -> None:
    """Show what takes the space, and which runs use it."""
    rows, folder, others = analogon.store_list(results), chosen_store(results).results, default_store()
    if as_json:
        print(json.dumps(rows.to_pylist()))
        return
    print(store_listing(rows, f"In {folder}", every), end="")
    if others.folder.is_dir() and others.results.resolve() != folder.resolve():
        print(f"Single commands keep their results apart: see them with --results {others.results}")


@store.command("clean")
def store_clean(
    names: Annotated[
        list[str] | None, Argument(help="Just these. A trained model goes only by name.")
    ] = None,
    results: Results = None,
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Show what no run needs, and then delete it if you agree."""
    rows = analogon.store_clean(*names or (), results=results)
    title = f"To delete from {chosen_store(results).results}"
    print(json.dumps(rows.to_pylist()) + "\n" if as_json else store_listing(rows, title, every=True), end="")
    sys.stdout.flush()
    if not rows.num_rows:
        return
    if yes or (sys.stdin.isatty() and typer.confirm("Delete these?", err=True)):
        # By name, so that nothing goes that was not shown.
        analogon.store_clean(*rows["name"].to_pylist(), results=results, delete=True)
        notice("Deleted.")
    else:
        notice("Nothing was deleted. To delete without a question, add --yes.")


def _show(verb: str, first: list[str], given: dict[str, Any], as_json: bool, listing: Any = None) -> None:
    with redirect_stdout(sys.stderr):  # a user's factory may print
        rows = getattr(analogon, verb)(*first, **options.arguments(verb, given))
    listing = listing or partial(scores_listing, options.COMMANDS[verb])
    print(json.dumps(rows.to_pylist()) + "\n" if as_json else listing(rows), end="")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        for verb in _verbs.keys() & sys.argv[1:3]:
            command, own, names = _verbs[verb]
            command.__signature__ = Signature([*own, *options.parameters(verb, names)])
        app(prog_name="analogon")
    except AnalogonError as error:
        sys.exit(f"Error: {error}")
    except (KeyboardInterrupt, SystemExit) as stop:
        if getattr(stop, "code", _INTERRUPTED) != _INTERRUPTED:
            raise
        notice("Interrupted. Finished results are kept, and the same command goes on from them.")
        sys.exit(_INTERRUPTED)
