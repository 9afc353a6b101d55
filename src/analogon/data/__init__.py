"""Analogy sets: what they hold, how they are read, and their distractors."""
