"""The prefixes that models were trained with. Each is its makers' choice for texts that are compared as equals."""

import json
import re
from contextlib import suppress
from pathlib import Path

PROMPT = "Put before every text, such as 'query: '. By default the model's own, or what its makers prescribe"

_PRESCRIBED = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": "query: ",
    r"multilingual-e5-large-instruct|e5-mistral-7b-instruct": "Instruct: Retrieve semantically similar text.\nQuery: ",
    r"nomic-embed-text(-v1|-v1\.5)?": "classification: ",
    r"embeddinggemma(-300m)?": "task: sentence similarity | query: ",
}


def prescribed(model: str) -> str | None:
    """By the end of a model's id or folder, so that a copy under the same name gets it too."""
    name = re.split("/|--", re.sub(r"(/snapshots/\w+)?/*$", "", model))[-1].lower()
    return next((prefix for pattern, prefix in _PRESCRIBED.items() if re.fullmatch(pattern, name)), None)


def saved_prompts(folder: Path) -> tuple[dict[str, str], str | None]:
    """Those of a sentence-transformers model by their names, and the one that it takes by default."""
    with suppress(OSError, ValueError):
        config = json.loads((folder / "config_sentence_transformers.json").read_bytes())
        prompts = {name: text for name, text in (config.get("prompts") or {}).items() if text}
        return prompts, prompts.get(config.get("default_prompt_name"))
    return {}, None
