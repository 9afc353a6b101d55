"""Generators write an answer from the premises a, b and c."""
