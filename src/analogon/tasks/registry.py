"""The tasks, in the order of the report."""

from analogon.tasks import choice, consistency, generation, retrieval

TASKS = (retrieval.Retrieval, consistency.Consistency, generation.Generation, choice.Choice)
