"""Solvers score candidate answers from the premises a, b and c."""
