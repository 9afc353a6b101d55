"""One pass of a transformer that keeps many layers and poolings, and each of them as an embedding of its own."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from analogon.encoders.axes import View
from analogon.encoders.transformer import Transformer
from analogon.errors import AnalogonError
from analogon.notes import note
from analogon.stages.data import Data
from analogon.stages.embed import Embed, Embedding, encode_into, texts_of
from analogon.store.kin import identity
from analogon.store.stage import Facts, Job, Model
from analogon.store.stored import Stored

_UNKNOWN = "unknown.npy"


class Pass(Embed):
    """It has a file for each view."""

    model: Model[Transformer]
    views: tuple[View, ...]

    def build(self, job: Job) -> Facts:
        texts, kind, place = texts_of(job[self.texts]), self.model.kind, self.model.place(job)
        found = self._stored_before(job)
        missing = [view for view in self.views if view.name not in found]
        for encoder in kind.passes(place, missing, texts) if missing and texts else ():
            files = [job.out / f"{view.name}.npy" for view in encoder.views]
            widths, truncated = encode_into(files, job, encoder, kind.name, texts, {})
            for view, width in zip(encoder.views, widths, strict=True):
                signature = kind.pooled(view.pooling).signature(place) | {"layer": view.layer}
                found[view.name] = {"width": width, "truncated": truncated, "signature": signature}
                found[view.name]["causal"] = encoder.is_causal
            if isinstance(self.texts, Data) and not (job.out / _UNKNOWN).exists():
                np.save(job.out / _UNKNOWN, encoder.knows(texts))
        return {"texts": len(texts), "views": found, "encoded": [view.name for view in missing]}

    def _stored_before(self, job: Job) -> dict[str, Facts]:
        """Take over the views that passes of the same model over the same texts have kept."""

        def apart_from_views(recipe: Mapping[str, Any], inputs: Mapping[str, Stored]) -> str:
            return identity({**recipe, "settings": recipe["settings"] | {"views": None}}, inputs)

        wanted = apart_from_views(self.recipe, {role: job[stage] for role, stage in self.inputs.items()})
        found: dict[str, Facts] = {}
        for other in map(Stored, sorted(job.store.glob(f"{self.name.rpartition('-')[0]}-{'?' * 16}"))):
            with suppress(
                OSError, ValueError, KeyError, AnalogonError
            ):  # it is another sort, or its inputs are gone
                shared = {view.name for view in self.views} & other.facts["views"].keys() - found.keys()
                if shared and other.is_final() and apart_from_views(other.manifest, other.inputs) == wanted:
                    for name in shared:
                        _link(other.path / f"{name}.npy", job.out / f"{name}.npy")
                        found[name] = other.facts["views"][name]
                    _link(other.path / _UNKNOWN, job.out / _UNKNOWN, if_any=True)
                    for line in other.facts.get("notes", ()):
                        note(line)
        return found


class Layer(Embedding):
    model: Model[Transformer]
    view: View
    among: tuple[View, ...]

    @cached_property
    def whole(self) -> Pass:
        return Pass(self.model, self.texts, tuple(sorted(self.among, key=lambda view: view.name)))

    @property
    def slug(self) -> str:
        return f"{self.view.name}-{super().slug}"

    def keyed(self) -> dict[str, Any]:
        return {"pass": self.whole, "view": self.view}

    def build(self, job: Job) -> Facts:
        whole = job[self.whole]
        if not whole.facts["texts"]:
            np.save(job.out / "vectors.npy", np.empty((0, 1), np.float32))
            return {"texts": 0}
        _link(whole.path / f"{self.view.name}.npy", job.out / "vectors.npy")
        _link(whole.path / _UNKNOWN, job.out / _UNKNOWN, if_any=True)
        facts = {"texts": whole.facts["texts"], **whole.facts["views"][self.view.name]}
        if facts.pop("causal") and self.view.pooling == "cls":
            note(
                "In a decoder-only model, 'cls' reads nothing but a text's first token. Try 'last' or 'mean'."
            )
        return facts


def _link(source: Path, target: Path, if_any: bool = False) -> None:
    """Where files can be linked, it takes no space."""
    if target.exists() or (if_any and not source.exists()):
        return
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
