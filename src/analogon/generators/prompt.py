"""The prompt template. It needs no torch."""

import re
from pathlib import Path

from analogon.errors import AnalogonError
from analogon.generators.protocol import Premises

DEFAULT = Path(__file__).with_name("prompt.txt")
SEPARATOR = "(FINAL ANSWER)"
# A model that only continues text goes on to ask questions of its own, so it is stopped here.
BLANK_LINE = "\n\n"

_SLOT = re.compile(r"\{([abc])\}")


def read_template(path: Path) -> str:
    try:
        template = path.expanduser().read_text(encoding="utf-8-sig").rstrip("\n")
    except (OSError, ValueError) as error:
        raise AnalogonError(f"Cannot read the prompt {path} ({error}). Name a UTF-8 text file.") from error
    if "c" not in _SLOT.findall(template):
        raise AnalogonError(
            f"The prompt {path} has no {{c}}. Put {{a}}, {{b}} and {{c}} where the premises go."
        )
    return template


def fill(template: str, premises: Premises) -> str:
    """In one pass, so that braces in a premise, and all other braces in the template, stay text."""
    return _SLOT.sub(lambda slot: getattr(premises, slot[1]), template)
