"""Measure how well embedding models and language models solve analogies."""
