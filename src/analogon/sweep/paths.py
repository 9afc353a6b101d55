"""A config's paths as a run's folder shows them: with nothing of the machine that made it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

CUT = ".../"  # before what is left of a path outside the project

_PATH = re.compile(r"(?:\w+:)?(~?/[^/].*)", re.DOTALL)  # it may follow a prefix, such as guided:


@dataclass(frozen=True)
class Paths:
    """A path within the working folder is given from there. Any other keeps its name, and as many of its folders
    as set it apart."""

    shown: Mapping[str, str]

    @classmethod
    def of(cls, config: Any) -> Paths:
        texts, here = set(_texts(config)), Path.cwd()
        found = {match[1] for text in texts if (match := _PATH.fullmatch(text))}
        # A prompt may begin with a slash too.
        paths = sorted(text for text in found if text[0] == "~" or _is_on_disk(Path(text)))
        outside = {path for path in map(Path, paths) if here == here.parent or not path.is_relative_to(here)}
        shown: dict[str, str] = {}
        for text in paths:
            if (path := Path(text)) not in outside:
                name = path.relative_to(here).as_posix()
            else:
                others = [other.parts for other in outside - {path}]
                tails = (path.parts[-count:] for count in range(1, len(path.parts)))
                alone = (tail for tail in tails if all(other[-len(tail) :] != tail for other in others))
                name = CUT + "/".join(next(alone, path.parts[1:]))
            while name in texts or name in shown.values():
                name = f"./{name}"
            shown[text] = name
        return cls(shown)

    @property
    def any_is_cut(self) -> bool:
        return any(CUT in name for name in self.shown.values())

    def hide(self, value: Any) -> Any:
        """In a text, or in the texts of any nest of maps and lists."""
        if isinstance(value, str) and self.shown:
            return self._pattern.sub(lambda found: self.shown[found[0]], value)
        if isinstance(value, Mapping):
            return {self.hide(key): self.hide(each) for key, each in value.items()}
        return [self.hide(each) for each in value] if isinstance(value, list) else value

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self.shown, key=len, reverse=True)
        return re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, longest_first))})")


def _is_on_disk(path: Path) -> bool:
    return Path(*path.parts[:2]).exists(follow_symlinks=False)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _texts(each)
