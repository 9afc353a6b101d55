"""Reaching an OpenAI-compatible server, with no key in any file or message."""

import os
import re
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import JsonValue, PositiveFloat, field_validator
lazy import openai

from analogon.errors import AnalogonError
from analogon.kinds import Kind
from analogon.settings import about

_SNAPSHOT = re.compile(r"openai:(ft:.+|.+-\d{4}-\d\d-\d\d)")


class Remote(Kind):
    """The settings that every kind behind a server has."""

    revision: str | None = about(None, "Your own name for a server's weights. With it, its results are kept")
    base_url: str | None = about(None, "The server: by default OPENAI_BASE_URL, else OpenAI")
    api_key_env: str | None = about(None, "The variable that holds the key", pattern=r"^[A-Z_][A-Z0-9_]*$")
    concurrency: int = about(8, "Requests at once", ge=1, le=256)
    retries: int = about(6, "Of each request", ge=0)
    timeout: PositiveFloat = about(600, "Seconds that a request may take")
    extra_body: dict[str, JsonValue] = about({}, "More fields for each request, such as `{top_k: 50}`")

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        """A server's URL is stored with its results, so it may carry no secret."""
        parts = urlsplit(url or "http://host")
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            raise ValueError("a server's URL looks like http://host:8000/v1, with no password and no query")
        return url and url.rstrip("/")

    def planned(self, device: str) -> tuple[Self, str]:
        url, key = self.base_url, self.api_key_env
        # A config may come from anyone, so the server that it names gets OPENAI_API_KEY only if it asks by name.
        if url is None:
            try:
                url = self._plain_url(os.environ.get("OPENAI_BASE_URL") or None)
            except ValueError as error:
                raise AnalogonError(f"Set OPENAI_BASE_URL again: {error}.") from None
            if url is None or os.environ.get("OPENAI_API_KEY"):
                key = key or "OPENAI_API_KEY"
        return self.model_copy(update={"base_url": url, "api_key_env": key}), device

    @property
    def is_pinned(self) -> bool:
        """OpenAI's dated and fine-tuned models never change. Under any other name a server may serve anything."""
        return bool(self.revision or (self.base_url is None and _SNAPSHOT.fullmatch(self.name)))

    def connect(self, **options: Any) -> openai.OpenAI:
        key = self._key()
        if self.api_key_env and not key:
            raise AnalogonError(
                f"The environment variable {self.api_key_env} holds no API key. Set it, or for a server of "
                "your own set OPENAI_BASE_URL, or 'base_url' in the config."
            )
        if not (key.isascii() and key.isprintable()):
            raise AnalogonError(f"{self.api_key_env} holds characters that no API key has. Set it again.")
        url, key = self.base_url or "https://api.openai.com/v1", key or "none"
        limits: dict[str, Any] = {"max_retries": self.retries, "timeout": self.timeout} | options
        return openai.OpenAI(api_key=key, base_url=url, default_headers=self._headers(key), **limits)

    def _headers(self, key: str) -> dict[str, Any]:
        """The client adds headers from the environment, which are not meant for a server that a config names."""
        if self.base_url in (None, os.environ.get("OPENAI_BASE_URL", "").rstrip("/")):
            return {}
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        own = [line.partition(":")[0].strip() for line in lines]
        names = [name for name in own if name.lower() not in ("", "authorization")]
        omitted = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.Omit())
        return omitted | {"Authorization": f"Bearer {key}"}

    def explain(self, error: Exception) -> AnalogonError:
        """Servers quote a key that they refuse, so it is taken out."""
        said = str(error).replace(self._key(), "[key]") if self._key() else str(error)
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            said, fix = f"status {error.status_code}", "Check the key, and that 'api_key_env' names it"
        elif isinstance(error, openai.RateLimitError):
            fix = "Lower 'concurrency' or raise 'retries'"
        else:
            fix = "Check that it is running, its URL (which ends in /v1), and the model's name and settings"
        where = self.base_url or "OpenAI"
        return AnalogonError(f"{where} gave no answer ({said[:300]}). {fix}. The answers so far are kept.")

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip() if self.api_key_env else ""
