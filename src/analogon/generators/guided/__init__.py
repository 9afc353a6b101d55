"""`guided:<model>`: a language model writes d, steered by the edit that turns a into b."""

from pathlib import Path

# Raise it when the same model and guide would give other answers.
VERSION = "1"
WEIGHTS = Path(__file__).with_name("guide.safetensors")  # made by tools/fit_guide.py
