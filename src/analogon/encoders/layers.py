"""Vectors of many layers and poolings from one pass, which stops at the deepest layer that is asked for."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from analogon.encoders.axes import View, no_such_layer
from analogon.encoders.equal_length import EqualLengthEncoder, Tokens
from analogon.errors import AnalogonError

_SAMPLE = "The cat saw a ball."
# Of (texts, tokens, width), in which no text is padded.
_POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": lambda states: states.float().mean(dim=1),
    "cls": lambda states: states[:, 0].clone(),
    "last": lambda states: states[:, -1].clone(),
    "max": lambda states: states.amax(dim=1),
}


class _Deepest(Exception):
    """It ends a pass."""


class HiddenStates:
    """transformers' `hidden_states`, handed over one at a time as each enters its block.

    Where a sample shows that a model's blocks are given something else, it is run whole, and asked for them.
    """

    def __init__(self, model: Any, layers: Collection[int | None], sample: Tensor, after: ExitStack) -> None:
        self._model, self._layers = model, layers
        self._listener: ContextVar[Callable[[int, Tensor], None] | None] = ContextVar("layer", default=None)
        self._depth, self._is_tapped = -1, True
        if not (numbers := [layer for layer in layers if layer is not None]):
            return
        with torch.no_grad():
            if not (
                expected := getattr(model(input_ids=sample, output_hidden_states=True), "hidden_states", None)
            ):
                raise AnalogonError("This model gives no hidden states, so 'layer' has no effect on it.")
            self._depth = len(expected) - 1
            if max(numbers) > self._depth:
                raise no_such_layer(max(numbers), self._depth)
            lists = (part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
            for layer, block in enumerate(next((each for each in lists if len(each) == self._depth), ())):
                hook = block.register_forward_pre_hook(partial(self._entered, layer), with_kwargs=True)
                after.callback(hook.remove)
            found = self.read(sample, lambda _, states: states.clone())
        self._is_tapped = all(
            n in found
            and found[n].shape == expected[n].shape
            and torch.allclose(found[n], expected[n], 1e-4, 1e-5)
            for n in numbers
        )

    def read[T](self, tokens: Tensor, use: Callable[[int | None, Tensor], T]) -> dict[int | None, T]:
        """What `use` makes of each layer. None stands for the model's output."""
        if not self._is_tapped:
            output = self._model(input_ids=tokens, output_hidden_states=True)
            return {n: use(n, output[0] if n is None else output.hidden_states[n]) for n in self._layers}
        found: dict[int | None, T] = {}

        def reached(layer: int | None, states: Tensor) -> None:
            if layer in self._layers:
                found[layer] = use(layer, states)
            if len(found) == len(self._layers):
                raise _Deepest

        with suppress(_Deepest), self._listener.set(reached):
            output = self._model(input_ids=tokens)[0]
            reached(self._depth, output)
            reached(None, output)
        return found

    def _entered(self, layer: int, block: Any, args: tuple, kwargs: dict[str, Any]) -> None:
        states = args[0] if args else kwargs.get("hidden_states")
        if (listener := self._listener.get()) and isinstance(states, Tensor):
            listener(layer, states)


class LayerEncoder(EqualLengthEncoder):
    """A text's row holds the vectors of all views side by side, with these `widths`."""

    def __init__(self, base: EqualLengthEncoder, views: Sequence[View], after: ExitStack) -> None:
        self.base, self.views, self.widths = base, views, list[int]()
        sample = torch.tensor(base.tokens([_SAMPLE]), device=base.device)
        self._states = HiddenStates(base.backbone, {view.layer for view in views}, sample, after)
        super().__init__(base.model, base.tokenizer, base.limit, base.prompt, base.batch_tokens)
        self.encode([_SAMPLE])  # which finds the widths

    @property
    def is_causal(self) -> bool:
        return any(getattr(part, "is_causal", False) is True for part in self.base.backbone.modules())

    def together(self, text: str) -> tuple[int, Tokens]:
        """Chunks are small where views are many, and only texts of one length fill a batch."""
        (tokens,) = self.tokens([text])
        return len(tokens), tokens

    def _inputs(self, texts: list[str], tokens: list[Tokens]) -> dict[str, Any]:
        return self.base._inputs(texts, tokens)

    def _embed(self, inputs: dict[str, Any]) -> Tensor:
        poolings = _POOLINGS | {"auto": partial(self.base.pooled, inputs)}

        def pooled(layer: int | None, states: Tensor) -> dict[str, Tensor]:
            return {
                view.pooling: poolings[view.pooling](states) for view in self.views if view.layer == layer
            }

        found = self._states.read(inputs["input_ids"], pooled)
        vectors = [found[view.layer][view.pooling].float() for view in self.views]
        self.widths = [each.shape[1] for each in vectors]
        return torch.cat(vectors, dim=1)
