"""What scores the choices of a multiple-choice question. A file for each method, and a registry."""
