"""The `distractors` stage: near misses of a set's texts, or the user's own."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from analogon.data.analogies import AnalogySet
from analogon.data.distractors import Distractor, make_distractors, spelling_neighbours, words_of
from analogon.data.text import read_lines
from analogon.data.words import spelling_key, split_words
from analogon.notes import note
from analogon.stages.models import model_folder
from analogon.store.stored import Job
lazy from analogon.encoders.static import WordVectors

_SCHEMA = pa.schema({"text": pa.string(), "source": pa.int32(), "kind": pa.string()})


def build_distractors(job: Job) -> dict[str, Any]:
    analogies = AnalogySet.load(job.inputs["data"].path)
    if "own" in job.files:
        lines, real = dict.fromkeys(read_lines(job.files["own"])), set(map(spelling_key, analogies.texts))
        made = [Distractor(line, -1, "own") for line in lines if spelling_key(line) not in real]
        if len(made) < len(lines):
            note(
                f"{len(lines) - len(made):,} of the distractors are texts of the set, in some case, and were left out."
            )
        source = f"file@{job.digests['own'][:8]}"
    elif analogies.is_words:
        note("A set of words gets no made distractors. To add your own, use --distractors FILE.")
        made, source = [], "none"
    else:
        words = words_of(analogies.texts)
        if vectors := job.inputs.get("vectors"):
            neighbours = WordVectors.load(vectors.path).neighbours(words, model_folder(job))
            source = vectors.facts["identity"]
        else:
            neighbours, source = spelling_neighbours(words), "spelling"
        made = make_distractors(analogies.texts, neighbours, **job.settings)
        source += f",seed={job.settings['seed']},per_kind={job.settings['per_kind']}"
    pq.write_table(pa.Table.from_pylist([vars(each) for each in made], _SCHEMA), job.out / "texts.parquet")
    return {
        "texts": len(made),
        "words": sum(len(split_words(each.text)) for each in made),
        "signature": {"distractors": source},
    }
