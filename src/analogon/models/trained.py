"""The card that makes a folder a trained model. Reading it needs no torch."""

import json
from pathlib import Path
from typing import Any

from analogon.errors import AnalogonError

CARD = "analogon.json"
FORMAT = 1


def write_card(folder: Path, **entries: Any) -> None:
    (folder / CARD).write_text(json.dumps({"format": FORMAT, **entries}, indent=1), encoding="utf-8")


def read_card(folder: Path) -> dict[str, Any] | None:
    """What the model in `folder` was trained for, or None if Analogon did not train it."""
    path = folder / CARD
    if not path.is_file():
        return None
    try:
        card = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise AnalogonError(f"Cannot read {path} ({error}). Copy the model's folder again.") from error
    if not isinstance(card, dict) or card.get("format") != FORMAT:
        raise AnalogonError(f"{path} is not in format {FORMAT}. Use the version of Analogon that wrote it.")
    return card


def require_card(folder: Path, role: str, *tasks: str) -> dict[str, Any]:
    """The card of a model that is to serve as `role`, which only models of `tasks` can."""
    card = read_card(folder)
    if card is None or card["task"] not in tasks:
        found = f"holds a model of the task '{card['task']}'" if card else f"has no {CARD}"
        raise AnalogonError(f"{folder} {found}, so it cannot be {role}. That needs {' or '.join(tasks)}.")
    return card
