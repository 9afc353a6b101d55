"""Scores of vectors: ranks among candidates, and the consistency of offsets."""
