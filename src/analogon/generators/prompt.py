"""The prompt template. It needs no torch."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from analogon.digests import fingerprint
from analogon.errors import AnalogonError
from analogon.generators.local import Drawing
from analogon.generators.protocol import Premises
from analogon.kinds import Place
from analogon.settings import about

DEFAULT = Path(__file__).with_name("prompt.txt")
SEPARATOR = "(FINAL ANSWER)"
# A model that only continues text goes on to ask questions of its own, so it is stopped here.
BLANK_LINE = "\n\n"

_SLOT = re.compile(r"\{([abc])\}")


class Prompting(Drawing):
    usual_limit = 200
    prompt: str | None = about(None, "A template file of your own")
    separator: str | None = about(SEPARATOR, "The answer follows the last. null takes it all", min_length=1)
    chat: bool | None = about(None, "Ask as a user's message. By default, if it has a chat template")

    @cached_property
    def template(self) -> str:
        return read_template(Path(self.prompt or DEFAULT))

    @property
    def answer_after(self) -> str | None:
        return self.separator

    def signature(self, place: Place) -> dict[str, Any]:
        own = {"max_new_tokens": self.limit, "prompt": fingerprint(self.template)[:8]}
        return super().signature(place) | own


def read_template(path: Path) -> str:
    try:
        template = path.expanduser().read_text(encoding="utf-8-sig").rstrip("\n")
    except (OSError, ValueError) as error:
        raise AnalogonError(f"Cannot read the prompt {path} ({error}). Name a UTF-8 text file.") from error
    if "c" not in _SLOT.findall(template):
        raise AnalogonError(f"The prompt {path} has no {{c}}. Put {{a}}, {{b}} and {{c}} in their places.")
    return template


def fill(template: str, premises: Premises) -> str:
    """In one pass, so that braces in a premise, and all other braces in the template, stay text."""
    return _SLOT.sub(lambda slot: getattr(premises, slot[1]), template)
