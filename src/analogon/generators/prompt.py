"""How a model is asked: the template, its worked examples, and the defaults for each sort of model."""

import json
import re
from contextlib import suppress
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from analogon.digests import fingerprint
from analogon.errors import AnalogonError
from analogon.generators.local import Drawing
from analogon.generators.protocol import Premises
from analogon.kinds import Place
from analogon.settings import about

NAMED = frozendict({name: Path(__file__).with_name(f"{name}.txt") for name in ("paper", "arrow", "chat")})
SEPARATOR = "(FINAL ANSWER)"
# A model that only continues text goes on to ask questions of its own, so it is stopped here.
BLANK_LINE = "\n\n"
PROMPT = "paper, arrow, chat, or a template file. By default the one that suits the model"
SHOTS = "Worked examples from the question's own relation"

_SLOT = re.compile(r"\{([abc])\}")
_THINKS = re.compile(r"<think>|enable_thinking|<\|channel\|>|\[THINK\]")


class Defaults(NamedTuple):
    prompt: str
    greedy: bool
    limit: int


class Sort(Enum):
    """Raise `Generating.version` if these change."""

    ENCODER_DECODER = Defaults("paper", False, 200)  # the SATS paper's
    BASE = Defaults("arrow", True, 200)
    CHAT = Defaults("arrow", True, 512)  # small ones answer `chat` in sentences, which never match
    REASONING = Defaults("chat", False, 8192)  # greedy reasoning goes round in circles
    SERVED_CHAT = Defaults("chat", True, 8192)  # it may be one that reasons

    @classmethod
    def of(cls, folder: Path, chat: bool | None) -> Sort:
        template = ""
        with suppress(OSError, ValueError):  # loading the model will say what is wrong
            if json.loads((folder / "config.json").read_bytes()).get("is_encoder_decoder"):
                return cls.ENCODER_DECODER
            template = json.loads((folder / "tokenizer_config.json").read_bytes()).get("chat_template") or ""
        with suppress(OSError, ValueError):
            template = (folder / "chat_template.jinja").read_text(encoding="utf-8")
        if chat is False or not template:
            return cls.BASE
        return cls.REASONING if _THINKS.search(str(template)) else cls.CHAT


class Prompting(Drawing):
    usual_limit = 200
    prompt: str | None = about(None, PROMPT)
    shots: int = about(0, SHOTS, ge=0, le=100)
    separator: str | None = about(SEPARATOR, "The answer follows the last. null takes it all", min_length=1)
    chat: bool | None = about(None, "Ask as a user's message. By default, if it has a chat template")

    @cached_property
    def template(self) -> str:
        return read_template(NAMED.get(self.prompt or "paper") or Path(self.prompt or ""))

    @property
    def answer_after(self) -> str | None:
        return self.separator

    @property
    def examples(self) -> int:
        return self.shots

    @property
    def stop(self) -> str:
        """For a model that only continues text."""
        return "\n" if self.prompt == "arrow" else BLANK_LINE

    @property
    def left_open(self) -> list[str]:
        """The settings that the model's sort decides."""
        draws = self.greedy is not None or self.changed(*{"eta", "top_k", "temperature"} & set(dict(self)))
        return [
            *["prompt"] * (not self.prompt),
            *["greedy"] * (not draws),
            *["limit"] * (not self.max_new_tokens),
        ]

    def asking(self) -> dict[str, Any]:
        """For a key. Its other parts hold the paper's values where one is left open."""
        left: dict[str, Any] = dict.fromkeys(self.left_open, True)
        left |= {} if self.prompt else {"prompt": fingerprint(list(map(read_template, NAMED.values())))}
        named = {"stop": self.stop} if self.stop != BLANK_LINE else {}
        shots = {"shots": self.shots, "separator": self.separator} if self.shots else {}
        return self.values("chat", "template") | named | shots | ({"left_open": left} if left else {})

    def suited(self, sort: Sort) -> Self:
        """With nothing left open."""
        chosen = {name: getattr(sort.value, name) for name in self.left_open}
        chosen["max_new_tokens"] = chosen.pop("limit", self.max_new_tokens)
        return self.asked(**chosen)

    def asked(self, **settings: Any) -> Self:
        copy = self.model_copy(update=settings)
        if "prompt" in settings:
            vars(copy).pop("template", None)
        return copy

    def filled(self, premises: Premises) -> str:
        """Each worked example repeats the question, from the paragraph of its first slot, with another c."""
        start = self.template.rfind(BLANK_LINE, 0, next(_SLOT.finditer(self.template)).start())
        start = 0 if start < 0 else start + len(BLANK_LINE)
        opening, question = self.template[:start], self.template[start:]
        mark = f" {self.separator} " if self.separator and self.separator in self.template else " "
        worked = [
            fill(question, premises._replace(c=c)) + mark + d for c, d in getattr(premises, "examples", ())
        ]
        return opening + BLANK_LINE.join([*worked, fill(question, premises)])

    def signature(self, place: Place) -> dict[str, Any]:
        name = f"{self.prompt}@" * (self.prompt in NAMED)
        own = {"max_new_tokens": self.limit, "prompt": name + fingerprint(self.template)[:8]}
        return super().signature(place) | own | ({"shots": self.shots} if self.shots else {})


def read_template(path: Path) -> str:
    try:
        template = path.expanduser().read_text(encoding="utf-8-sig").rstrip("\n")
    except (OSError, ValueError) as error:
        raise AnalogonError(
            f"Cannot read the prompt {path} ({error}). Name a UTF-8 text file, or one of: {', '.join(NAMED)}."
        ) from error
    if "c" not in _SLOT.findall(template):
        raise AnalogonError(f"The prompt {path} has no {{c}}. Put {{a}}, {{b}} and {{c}} in their places.")
    return template


def fill(template: str, premises: Premises) -> str:
    """In one pass, so that braces in a premise, and all other braces in the template, stay text."""
    return _SLOT.sub(lambda slot: getattr(premises, slot[1]), template)
