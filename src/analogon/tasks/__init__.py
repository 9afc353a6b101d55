"""What is asked of a model. Each task is one module: its keys, its cells, its metrics and its report."""
