"""The base of every part of the config."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

type Device = Literal["auto", "cpu", "cuda", "mps"]


class Settings(BaseModel):
    # A server's key that was put in the wrong place must not be echoed. A job validates nothing, so it builds nothing.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    def values(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def changed(self, *names: str) -> list[str]:
        """Those of these settings that do not have their default."""
        return [name for name in names if getattr(self, name) != type(self).model_fields[name].default]


def about(default: Any, description: str, **limits: Any) -> Any:
    """A setting. Its description is its option's help, and its line in the config reference."""
    return Field(default, description=description, **limits)
