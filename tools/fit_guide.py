"""Fit the guided generator's guide on train and validation relations.

python tools/fit_guide.py            # writes the guide that the package ships
python tools/fit_guide.py --ablate   # fits on train alone, with some evidence left out, and scores validation
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from analogon.data.analogies import AnalogySet
from analogon.data.named import read_named
from analogon.data.sample import sample, spell_out
from analogon.evaluation.text import wordnet
from analogon.evaluation.text.measures import statistics
from analogon.evaluation.text.rows import text_rows
from analogon.generators.guided import WEIGHTS
from analogon.generators.guided.evidence import END, OTHER, Question, Reading, table
from analogon.generators.guided.evidence import read as readings
from analogon.generators.guided.generator import Guided, needs_model, prompt
from analogon.generators.guided.guide import Guide
from analogon.generators.guided.pieces import Floats, Lexicon, pieces, word, words
from analogon.generators.plain import Copying, outputs_of
from analogon.generators.protocol import Generator, Premises
from analogon.kinds import Place
from analogon.models import hub
from analogon.models.language import load_language_model
from analogon.tasks.generation import Generation

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PER_RELATION = 150
HIDDEN = (32,)
EPOCHS = 4
BATCH = 128
ABLATION_SAMPLE = 200  # of each set's validation split
LEFT_OUT = {  # the families of evidence
    "all evidence": (),
    "without the drafts": ("drafts",),
    "without the model's probabilities": ("model",),
    "the model's probabilities alone": ("drafts", "premises", "likeness"),
}


@dataclass(frozen=True)
class Example:
    relation: str
    premises: Premises
    d: str

    def steps(self, lexicon: Lexicon) -> list[str]:
        """The pieces of d. A word that no premise has can only be written a token at a time."""
        known, steps = set(words(" ".join(self.premises))), []
        for piece in pieces(self.d):
            parts = [lexicon.piece(token) for token in lexicon.tokens(piece)]
            steps += [piece] if word(piece) in known or None in parts else list(filter(None, parts))
        return steps


@dataclass(frozen=True)
class Choice:
    """One step of writing d."""

    evidence: Floats  # (options, names)
    right: int


def examples(sets: Sequence[AnalogySet]) -> list[Example]:
    """Every third is turned round to b : a :: d : c, which doubles the kinds of edit."""
    chosen = []
    for each in sets:
        kept = tuple(r for r in each.relations if r.split != "test" and r.category != "encyclopedic")
        part = AnalogySet(each.texts, kept)
        chosen += spell_out(part, sample(part, PER_RELATION * len(kept), seed=1))
    made = [
        Example(x.relation, Premises(x.b, x.a, x.accepted[0]), x.c)
        if n % 3 == 2
        else Example(x.relation, Premises(x.a, x.b, x.c), x.accepted[0])
        for n, x in enumerate(chosen)
    ]
    return [each for each in made if needs_model(each.premises)]


@torch.inference_mode()
def read(model: Any, lexicon: Lexicon, example: Example) -> list[Reading]:
    """What a causal model expects before each step of d, and after the last."""
    tokens = [prompt(lexicon, example.premises), *map(lexicon.tokens, example.steps(lexicon))]
    places = torch.tensor(list(map(len, tokens))).cumsum(0) - 1
    logits = model(torch.tensor([[token for part in tokens for token in part]]), logits_to_keep=places).logits
    return readings([Question(example.premises, lexicon)] * len(places), logits[0])


def choices(
    lexicon: Lexicon, example: Example, readings: list[Reading]
) -> Iterator[tuple[list[str], Choice]]:
    """Each comes with the names of its evidence."""
    question = Question(example.premises, lexicon)
    answer = question.start()
    for step, reading in zip([*example.steps(lexicon), END], readings, strict=True):
        options, evidence = question.options(answer, reading)
        right = options.index(step if step in options else OTHER)
        yield list(evidence), Choice(table(options, evidence, list(evidence)), right)
        answer = question.extend(answer, step)


def fit(names: list[str], made: Sequence[Choice], left_out: Sequence[str] = ()) -> Guide:
    """The guide under which the right options are likeliest."""
    columns = [n for n, name in enumerate(names) if name.partition(".")[0] not in left_out]
    names = [names[n] for n in columns]
    rows = torch.from_numpy(np.concatenate([choice.evidence for choice in made]).take(columns, axis=1))
    centre, scale = rows.mean(0), rows.std(0).clamp(min=0.2)
    tables = ((rows - centre) / scale).split([len(choice.evidence) for choice in made])
    rights = torch.tensor([choice.right for choice in made])
    torch.manual_seed(0)
    layers = [nn.Linear(*sizes) for sizes in zip((len(names), *HIDDEN), (*HIDDEN, 1), strict=True)]
    network = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
    random = np.random.default_rng(0)
    batches: list[NDArray] = []
    for _ in range(EPOCHS):
        batches += np.array_split(random.permutation(len(made)), max(1, len(made) // BATCH))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=len(batches))
    for batch in batches:
        some = [tables[n] for n in batch]
        offered = torch.arange(max(map(len, some))) < torch.tensor(list(map(len, some)))[:, None]
        scores = torch.full(offered.shape, -torch.inf).masked_scatter(offered, network(torch.cat(some)))
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores, rights[batch]).backward()
        optimizer.step()
        schedule.step()
    weights = [torch.vstack([layer.weight.T, layer.bias]).detach() for layer in layers]
    weights[0][:-1] /= scale[:, None]  # so that the guide takes the evidence as it is
    weights[0][-1] -= centre @ weights[0][:-1]
    return Guide(names, [each.numpy() for each in weights])


def validate(name: str, generator: Generator, sets: dict[str, AnalogySet]) -> None:
    for dataset, whole in sets.items():
        part = whole.select("validation")
        numbers = sample(part, ABLATION_SAMPLE, seed=0)
        asked = spell_out(part, numbers)
        outputs = outputs_of(generator, [Premises(x.a, x.b, x.c) for x in asked], seed=0)
        counts = statistics(asked, [o.text for o in outputs], wordnet.load())
        row = text_rows(part, numbers, counts, Generation.metrics)[0]
        scores = ("exact_match", "exact_match_low", "exact_match_high", "wer", "meteor", "bleu")
        print(f"{name}, {dataset}:", *(f"{score} {row[score]:.3f}" for score in scores), flush=True)


def main(ablate: bool) -> None:
    model, tokenizer = load_language_model(hub.pinned(MODEL, "main"), torch.device("cpu"), "bfloat16")
    lexicon = Lexicon(model, tokenizer)
    sets = {name: read_named(name) for name in ("sats", "starter")}
    held_out = {r.name for each in sets.values() for r in each.relations if ablate and r.split != "train"}
    every = [each for each in examples(list(sets.values())) if each.relation not in held_out]
    named = [pair for each in every for pair in choices(lexicon, each, read(model, lexicon, each))]
    names, made = named[0][0], [choice for _, choice in named]
    if not ablate:
        fit(names, made).save(WEIGHTS)
        return
    validate("copy-c", Copying(model="copy-c").load(Place()), sets)
    for name, left_out in LEFT_OUT.items():
        validate(name, Guided(model, tokenizer, fit(names, made, left_out)), sets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ablate", action="store_true")
    main(parser.parse_args().ablate)
