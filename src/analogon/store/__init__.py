"""Artefacts on disk: how they are named, published, and found again."""
