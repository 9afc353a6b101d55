"""Hugging Face and sentence-transformers models, run on batches that need no padding."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
lazy import transformers
lazy from sentence_transformers.util import batch_to_device

from analogon.encoders.protocol import Known
from analogon.errors import AnalogonError
from analogon.models.onednn import linears_on
from analogon.models.placement import any_shape
from analogon.models.threads import SHORT, may_share, side_by_side

type Tokens = tuple[int, ...]

_NO_LIMIT = 1_000_000  # tokenizers say 1e30


class EqualLengthEncoder(ABC):
    """Encodes texts of one token length together, so that no vector depends on padding or pays for it."""

    def __init__(self, model: Any, tokenizer: Any, limit: int, prompt: str, batch_tokens: int | None):
        self.model, self.tokenizer, self.limit, self.prompt = model.eval(), tokenizer, limit, prompt
        self.device = next(model.parameters()).device
        # On a CPU, a batch's activations should stay in the cache.
        self.batch_tokens = batch_tokens or (512 if self.device.type == "cpu" else 32768)
        self.truncated = 0
        self.on_progress: Callable[[int], object] = lambda texts: None
        self.shared = False
        self.shared, self.truncated = may_share(model, self.encode), 0

    @property
    def backbone(self) -> Any:
        """The model of transformers within it."""
        return self.model

    def pooled(self, inputs: dict[str, Any], states: torch.Tensor) -> torch.Tensor:
        """Its own pooling of (texts, tokens, width)."""
        return states.float().mean(dim=1)

    @abstractmethod
    def _inputs(self, texts: list[str], tokens: list[Tokens]) -> dict[str, Any]: ...

    @abstractmethod
    def _embed(self, inputs: dict[str, Any]) -> torch.Tensor: ...

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        tokens = self._tokenize(texts)
        # Texts that the model cannot tell apart share one pass, and so tie exactly.
        text_of = dict(zip(tokens, texts, strict=True))
        vectors: dict[Tokens, NDArray[np.float32]] = {}
        with any_shape():
            for batch, embedded in self._embedded(text_of):
                vectors.update(zip(batch, embedded, strict=True))
                self.on_progress(len(batch))
        return np.stack([vectors[each] for each in tokens])

    def tokens(self, texts: list[str]) -> list[Tokens]:
        """As the model is given them. Those that are cut are not counted."""
        before, tokens = self.truncated, self._tokenize(texts)
        self.truncated = before
        return tokens

    def count_cut(self, texts: list[str]) -> int:
        before = self.truncated
        self._tokenize(texts)
        return self.truncated - before

    def knows(self, texts: list[str]) -> NDArray[np.int8]:
        """A `Known` for each of a set's texts, by where the tokenizer gives its unknown token."""
        unknown = self.tokenizer.unk_token_id
        read = list(map(tuple, self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]))
        times = Counter(read)
        decode = self.tokenizer.decode
        says_something = cache(lambda token: token != unknown and any(map(str.isalnum, decode([token]))))

        def known(tokens: Tokens) -> Known:
            if unknown not in tokens:
                return Known.WHOLLY
            return Known.PARTLY if times[tokens] == 1 and any(map(says_something, tokens)) else Known.NOT

        return np.array(list(map(known, read)), np.int8)

    def _tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        prompted = [self.prompt + text for text in texts]
        tokens = self.tokenizer(prompted, verbose=False, return_attention_mask=False)["input_ids"]
        for row, each in enumerate(tokens):
            if len(each) > self.limit:
                self.truncated += 1
                tokens[row] = self.tokenizer.encode(prompted[row], truncation=True, max_length=self.limit)
            elif not each:
                raise AnalogonError(f"The model's tokenizer gives no tokens for {texts[row]!r}.")
        return [tuple(each) for each in tokens]

    def _batches(self, waiting: Iterable[Tokens]) -> deque[list[Tokens]]:
        """The longest first."""
        batches: deque[list[Tokens]] = deque()
        for length, same in groupby(sorted(waiting, key=len, reverse=True), len):
            texts = list(same)
            parts = -(-len(texts) // max(1, self.batch_tokens // length))
            batches.extend(texts[part::parts] for part in range(parts))
        return batches

    def _embedded(self, text_of: dict[Tokens, str]) -> Iterator[tuple[list[Tokens], NDArray[np.float32]]]:
        def inputs(batch: list[Tokens]) -> Any:
            return self._inputs([text_of[tokens] for tokens in batch], batch)

        def run(inputs: Any) -> NDArray[np.float32]:
            # Not `inference_mode`: a model that is being trained could not use what it cached there.
            with torch.no_grad(), linears_on(self.device):
                return self._embed(inputs).float().cpu().numpy()

        batches = self._batches(text_of)
        while batches:
            batch = batches.popleft()
            try:
                yield batch, run(inputs(batch))
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise AnalogonError(
                        f"One text of {len(batch[0])} tokens does not fit in the GPU's memory beside the model. "
                        "Ask for a larger GPU, or set 'device: cpu'."
                    ) from error
                self.batch_tokens = len(batch) * len(batch[0]) // 2
                batches = self._batches(chain(batch, *batches))
                continue
            if self.shared and len(batch[0]) <= SHORT:
                break
        yield from zip(batches, side_by_side(run, map(inputs, batches), len(batches)), strict=True)


class MeanPooledEncoder(EqualLengthEncoder):
    """The mean of the last layer over all tokens, special ones included, as in the SATS paper."""

    def __init__(self, model: Any, tokenizer: Any, prompt: str = "", batch_tokens: int | None = None):
        super().__init__(model, tokenizer, token_limit(model, tokenizer), prompt, batch_tokens)

    def _inputs(self, texts: list[str], tokens: list[Tokens]) -> dict[str, Any]:
        return {"input_ids": torch.tensor(tokens, device=self.device)}

    def _embed(self, inputs: dict[str, Any]) -> torch.Tensor:
        return self.pooled(inputs, self.model(**inputs)[0])


class SentenceEncoder(EqualLengthEncoder):
    """A sentence-transformers model, with its own pooling and default prompt."""

    def __init__(self, model: Any, prompt: str | None = None, batch_tokens: int | None = None):
        if prompt is None:
            prompt = model.prompts.get(model.default_prompt_name) or ""
        super().__init__(model, model.tokenizer, model.max_seq_length or _NO_LIMIT, prompt, batch_tokens)

    @property
    def backbone(self) -> Any:
        return self.model[0].auto_model

    def pooled(self, inputs: dict[str, Any], states: torch.Tensor) -> torch.Tensor:
        features = {**inputs, "token_embeddings": states}
        for module in list(self.model)[1:]:
            features = module(features)
        return features["sentence_embedding"][:, : self.model.truncate_dim]

    def _inputs(self, texts: list[str], tokens: list[Tokens]) -> dict[str, Any]:
        return batch_to_device(self.model.preprocess(texts, prompt=self.prompt), self.device)

    def _embed(self, inputs: dict[str, Any]) -> torch.Tensor:
        return self.model(inputs)["sentence_embedding"][:, : self.model.truncate_dim]


def adapt(model: Any, prompt: str | None = None, batch_tokens: int | None = None) -> Any:
    """The fastest way to run a SentenceTransformer: those with no transformer inside need no batching."""
    if callable(getattr(model[0], "tokenizer", None)) and hasattr(model[0], "auto_model"):
        return SentenceEncoder(model, prompt, batch_tokens)
    return model if prompt is None else SimpleNamespace(encode=partial(model.encode, prompt=prompt))


def load_plain(folder: Path, trusted: bool, device: torch.device) -> Any:
    """Each weight goes straight to the device, so the host never holds a 16-bit model in float32."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    # This class loads a T5 without its decoder.
    encoder_only = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    kind = transformers.AutoModelForTextEncoding if encoder_only else transformers.AutoModel
    options = {"dtype": torch.float32, "trust_remote_code": trusted, "output_loading_info": True}
    model, report = kind.from_pretrained(folder, device_map=device, **options)
    if absent := sorted(key for key in report["missing_keys"] if not key.startswith(("pooler.", "decoder."))):
        raise AnalogonError(f"{folder} lacks {len(absent)} weights, which would be random: {absent[0]}, …")
    return model.get_encoder() if hasattr(model, "decoder") and config.is_encoder_decoder else model


def load_tokenizer(folder: Path, trusted: bool) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trusted)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise AnalogonError(f"{folder} holds no tokenizer. Save it there with tokenizer.save_pretrained().")
    return tokenizer


def token_limit(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or _NO_LIMIT
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa numbers positions from after this index
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return int(min(tokenizer.model_max_length, positions if positions > 0 else _NO_LIMIT))
