"""Ranks, pairing consistency, text scores and intervals."""
