"""Hugging Face and sentence-transformers models, run on batches that need no padding."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from analogon.errors import AnalogonError
from analogon.models.onednn import OneDnnLinear
from analogon.models.placement import choose_device, loading

Tokens = tuple[int, ...]

_NO_LIMIT = 1_000_000  # tokenizers say 1e30


class EqualLengthEncoder(ABC):
    """Encodes texts of one token length together, so that no vector depends on padding or pays for it."""

    def __init__(self, model: Any, tokenizer: Any, limit: int, prompt: str, batch_tokens: int | None):
        self.model, self.tokenizer, self.limit, self.prompt = model, tokenizer, limit, prompt
        self.device = next(model.parameters()).device
        # On a CPU, a batch's activations should stay in the cache.
        self.batch_tokens = batch_tokens or (1024 if self.device.type == "cpu" else 32768)
        self.truncated = 0
        self.on_progress: Callable[[int], object] = lambda texts: None

    @abstractmethod
    def _embed(self, texts: list[str], tokens: list[Tokens]) -> torch.Tensor: ...

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        tokens = self._tokenize(texts)
        # Texts that the model cannot tell apart share one pass, and so tie exactly.
        text_of = dict(zip(tokens, texts, strict=True))
        vectors: dict[Tokens, NDArray[np.float32]] = {}
        with torch.inference_mode(), OneDnnLinear():
            for batch, embedded in self._batches(text_of):
                vectors.update(zip(batch, embedded.float().cpu().numpy(), strict=True))
                self.on_progress(len(batch))
        return np.stack([vectors[each] for each in tokens])

    def _tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        prompted = [self.prompt + text for text in texts]
        tokens = self.tokenizer(prompted, verbose=False, return_attention_mask=False)["input_ids"]
        for row, each in enumerate(tokens):
            if len(each) > self.limit:
                self.truncated += 1
                tokens[row] = self.tokenizer(prompted[row], truncation=True, max_length=self.limit)[
                    "input_ids"
                ]
            elif not each:
                raise AnalogonError(f"The model's tokenizer gives no tokens for {texts[row]!r}.")
        return [tuple(each) for each in tokens]

    def _batches(self, text_of: dict[Tokens, str]) -> Iterator[tuple[list[Tokens], torch.Tensor]]:
        by_length = defaultdict(list)
        for tokens in text_of:
            by_length[len(tokens)].append(tokens)
        for length, waiting in sorted(by_length.items(), reverse=True):
            while waiting:
                parts = -(-len(waiting) // max(1, self.batch_tokens // length))
                batch = waiting[: -(-len(waiting) // parts)]
                try:
                    embedded = self._embed([text_of[tokens] for tokens in batch], batch)
                except torch.OutOfMemoryError as error:
                    if len(batch) == 1:
                        raise AnalogonError(
                            f"One text of {length} tokens does not fit in the GPU's memory beside the model. "
                            "Ask for a larger GPU, or set 'device: cpu'."
                        ) from error
                    self.batch_tokens = len(batch) * length // 2
                    continue
                del waiting[: len(batch)]
                yield batch, embedded


class MeanPooledEncoder(EqualLengthEncoder):
    """The mean of the last layer over all tokens, special ones included, as in the SATS paper."""

    def __init__(self, model: Any, tokenizer: Any, prompt: str = "", batch_tokens: int | None = None):
        super().__init__(model, tokenizer, token_limit(model, tokenizer), prompt, batch_tokens)

    def _embed(self, texts: list[str], tokens: list[Tokens]) -> torch.Tensor:
        return self.model(input_ids=torch.tensor(tokens, device=self.device))[0].mean(dim=1)


class SentenceEncoder(EqualLengthEncoder):
    """A sentence-transformers model, with its own pooling and default prompt."""

    def __init__(self, model: Any, prompt: str | None = None, batch_tokens: int | None = None):
        if prompt is None:
            prompt = model.prompts.get(model.default_prompt_name) or ""
        super().__init__(model, model.tokenizer, model.max_seq_length or _NO_LIMIT, prompt, batch_tokens)

    def _embed(self, texts: list[str], tokens: list[Tokens]) -> torch.Tensor:
        return self.model.encode(
            texts, prompt=self.prompt, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
        )


def adapt(model: Any, prompt: str | None = None, batch_tokens: int | None = None) -> Any:
    """The fastest way to run a SentenceTransformer: those with no transformer inside need no batching."""
    if callable(getattr(model[0], "tokenizer", None)) and hasattr(model[0], "auto_model"):
        return SentenceEncoder(model, prompt, batch_tokens)
    return model


def load(
    folder: Path,
    device: str = "auto",
    pooling: str = "auto",
    prompt: str | None = None,
    trusted: bool = False,
    batch_tokens: int | None = None,
) -> Any:
    """The model in `folder`, in float32: with its own pooling if it has one, else mean-pooled."""
    place = choose_device(device)
    with loading(folder, trusted):
        if pooling == "auto" and (folder / "modules.json").exists():
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(
                str(folder),
                device=str(place),
                trust_remote_code=trusted,
                model_kwargs={"dtype": torch.float32},
            )
            return adapt(model, prompt, batch_tokens)
        model, tokenizer = _load_plain(folder, trusted)
        return MeanPooledEncoder(model.to(place).eval(), tokenizer, prompt or "", batch_tokens)


def _load_plain(folder: Path, trusted: bool) -> tuple[Any, Any]:
    import transformers

    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    # This class loads a T5 without its decoder.
    encoder_only = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    kind = transformers.AutoModelForTextEncoding if encoder_only else transformers.AutoModel
    model, report = kind.from_pretrained(
        folder, dtype=torch.float32, trust_remote_code=trusted, output_loading_info=True
    )
    if absent := sorted(
        name for name in report["missing_keys"] if not name.startswith(("pooler.", "decoder."))
    ):
        raise AnalogonError(
            f"The model in {folder} lacks {len(absent)} weights, such as {absent[0]}, which would be random."
        )
    if hasattr(model, "decoder") and config.is_encoder_decoder:
        model = model.get_encoder()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trusted)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise AnalogonError(f"{folder} holds no tokenizer. Save it there with tokenizer.save_pretrained().")
    return model, tokenizer


def token_limit(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or _NO_LIMIT
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa numbers positions from after this index
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return int(min(tokenizer.model_max_length, positions if positions > 0 else _NO_LIMIT))
