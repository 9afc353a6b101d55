"""How likely a causal language model finds each text, as a two-column encoding."""

from pathlib import Path
from typing import Any

import torch

from analogon.encoders.transformer import EqualLengthEncoder, Tokens, token_limit
from analogon.errors import AnalogonError
from analogon.models.language import load_language_model
from analogon.models.placement import choose_device


class Likelihood(EqualLengthEncoder):
    """For each text, the log-probability of it as a whole line, and its number of tokens."""

    def __init__(self, model: Any, tokenizer: Any, batch_tokens: int | None = None):
        # The logits, one for each word of the vocabulary, are the largest activation by far.
        batch_tokens = batch_tokens or (512 if model.device.type == "cpu" else 8192)
        self.newline = tokenizer.encode("\n", add_special_tokens=False)[-1:]
        super().__init__(model, tokenizer, token_limit(model, tokenizer) - 1, "", batch_tokens)

    def _embed(self, texts: list[str], tokens: list[Tokens]) -> torch.Tensor:
        has_start = tokens[0][0] == self.tokenizer.bos_token_id
        lines = torch.tensor(
            [[*([] if has_start else self.newline), *each, *self.newline] for each in tokens]
        )
        lines = lines.to(self.device)
        logits = self.model(input_ids=lines[:, :-1], use_cache=False).logits.float()
        total = (logits.gather(2, lines[:, 1:, None])[..., 0] - logits.logsumexp(dim=2)).sum(dim=1)
        return torch.stack([total, torch.full_like(total, logits.shape[1])], dim=1)


def load(
    folder: Path, device: str = "auto", trusted: bool = False, batch_tokens: int | None = None
) -> Likelihood:
    model, tokenizer = load_language_model(folder, choose_device(device), trusted=trusted)
    if model.config.is_encoder_decoder:
        raise AnalogonError(
            f"The model in {folder} is an encoder-decoder. Reranking needs a causal language model."
        )
    return Likelihood(model, tokenizer, batch_tokens)
