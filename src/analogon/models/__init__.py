"""Torch modules, and how models are found, loaded and placed."""
