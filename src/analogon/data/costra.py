"""COSTRA (Barančíková and Bojar 2020) as a grid: Czech sentences, each rewritten by people in 13 ways."""

from pathlib import Path

from analogon.data.analogies import AnalogySet, SetBuilder
from analogon.data.text import read_text
from analogon.errors import AnalogonError


def read_costra(path: Path) -> AnalogySet:
    """Even seeds are the validation split, and odd ones the test. Every text of a cell is accepted."""
    cells: dict[str, dict[int, list[str]]] = {}  # by relation and seed
    for number, line in enumerate(read_text(path).split("\n"), 1):
        match [cell.strip() for cell in line.split("\t")]:
            case [_, seed, relation, text, *_] if seed.isdecimal() and relation and text:
                cells.setdefault(relation, {}).setdefault(int(seed), []).append(text)
            case row if any(row):
                raise _damaged(path, f"line {number} lacks a seed's number, a relation or a text")
    seeds = cells.pop("seed", {})
    builder = SetBuilder()
    for parity, split in enumerate(("validation", "test")):
        for relation, texts in cells.items():
            if lost := texts.keys() - seeds.keys():
                raise _damaged(path, f"seed {min(lost)} has no sentence of its own")
            pairs = [(seeds[seed][0], accepted) for seed, accepted in texts.items() if seed % 2 == parity]
            if len(pairs) > 1:
                builder.add_pairs(f"{relation} ({split})", pairs, split=split)
    if not len(analogies := builder.build()):
        raise _damaged(path, "it has no analogies")
    return analogies


def _damaged(path: Path, fault: str) -> AnalogonError:
    return AnalogonError(
        f"{path} is not as COSTRA was published: {fault}. Remove it, and it is downloaded again."
    )
