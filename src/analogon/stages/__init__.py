"""The steps from a set and a model to scores. Each is one class, which makes one artefact."""
