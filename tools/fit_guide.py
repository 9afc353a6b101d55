"""Fit the guided generator's guide on train and validation relations, and the model-written guide_edits.tsv.

python tools/fit_guide.py            # writes the guide that the package ships
python tools/fit_guide.py --ablate   # fits on train alone, with some evidence left out, and scores validation
"""

import argparse
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, batched, chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rapidfuzz.distance import Prefix
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from analogon.data.analogies import AnalogySet
from analogon.data.named import read_named
from analogon.data.read import read_set
from analogon.generators.guided import WEIGHTS
from analogon.generators.guided.evidence import END, OTHER, Question, Reading, read, table
from analogon.generators.guided.generator import needs_model
from analogon.generators.guided.guide import Guide
from analogon.generators.guided.pieces import Floats, Lexicon, pieces, prompt, word, words
from analogon.generators.protocol import Premises
from analogon.models import hub
from analogon.models.language import load_language_model

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
EDITS = Path(__file__).with_name("guide_edits.tsv")
PER_PAIR = 3
AT_ONCE = 5  # lessons that the model reads
LONGEST = 44  # words of a pair
SHARED = 0.3  # of the words of a and b: less than the generator asks, so that it knows its hardest cases
MOST_NEW = 3  # words of d that no premise has
NETWORKS = 3
HIDDEN = (64, 32)
EPOCHS = 4
BATCH = 13  # answers
DROPOUT = 0.1  # of the evidence
# An answer counts as its probability to this power. Many a d changes c in ways that a and b do not show, and
# a guide that hedges against those gets fewer of the others right.
FOCUS = 0.15
LEFT_OUT = {  # the families of evidence
    "all evidence": (),
    "without the drafts": ("drafts",),
    "without the edit's progress": ("progress",),
    "without the model's probabilities": ("model",),
    "the model's probabilities alone": ("drafts", "premises", "progress", "likeness"),
}


@dataclass(frozen=True)
class Example:
    relation: str
    premises: Premises
    d: str

    @property
    def is_in_reach(self) -> bool:
        new = set(words(self.d)) - set(words(" ".join(self.premises)))
        return needs_model(self.premises, SHARED) and len(new) <= MOST_NEW

    def steps(self, lexicon: Lexicon) -> list[str]:
        """The pieces of d. A word that no premise has can only be written a token at a time."""
        known, steps = set(words(" ".join(self.premises))), []
        for piece in pieces(self.d):
            parts = [lexicon.piece(token) for token in lexicon.tokens(piece)]
            steps += [piece] if word(piece) in known or None in parts else list(filter(None, parts))
        return steps


@dataclass(frozen=True)
class Choices:
    """The steps of writing one d."""

    names: list[str]  # of the evidence
    evidence: list[Floats]  # for each step, (options, names)
    rights: list[int]


def lessons(sets: Sequence[AnalogySet]) -> Iterator[list[Example]]:
    """Every other pair as a and b, with a few others as c and d. Every third is turned round to b : a :: d : c."""
    for each in sets:
        for relation in (r for r in each.relations if r.split != "test" and r.category != "encyclopedic"):
            pairs = [[each.texts[text] for text in pair] for pair in relation.pairs.tolist()]
            pairs = [pair for pair in pairs if len(words(" ".join(pair))) <= LONGEST]
            random = np.random.default_rng(zlib.crc32(relation.name.encode()))
            for n in range(0, len(pairs), 2):
                others = random.permutation([other for other in range(len(pairs)) if other != n])[:PER_PAIR]
                (a, b), *asked = (pairs[k][:: -1 if n % 3 == 1 else 1] for k in [n, *others])
                made = [Example(relation.name, Premises(a, b, c), d) for c, d in asked]
                if made := [example for example in made if example.is_in_reach]:
                    yield made


@torch.inference_mode()
def readings(model: Any, lexicon: Lexicon, some: Sequence[list[Example]]) -> list[list[Reading]]:
    """What a causal model expects before each step of each d, and after the last.

    The lessons lie end to end in one text, in which a lesson's a and b stand once.
    """
    rows, wanted = list[tuple[int, int, int, int]](), []
    for n, lesson in enumerate(some):
        texts = [[prompt(lexicon, x.premises), *map(lexicon.tokens, x.steps(lexicon))] for x in lesson]
        shared = min(Prefix.similarity(text[0][:-1], texts[0][0][:-1]) for text in texts)
        rows += [(token, place, n, -1) for place, token in enumerate(texts[0][0][:shared])]
        for owner, text in enumerate(texts):
            wanted.append([len(rows) - shared + end - 1 for end in accumulate(map(len, text))])
            rows += [(token, place, n, owner) for place, token in enumerate(chain(*text))][shared:]
    tokens, places, numbers, owners = torch.tensor(rows).T
    seen = ((numbers == numbers[:, None]) & ((owners == owners[:, None]) | (owners < 0))).tril()
    mask, kept = torch.where(seen, 0, -torch.inf)[None, None], torch.tensor([*chain(*wanted)])
    logits = model(tokens[None], mask, places[None], logits_to_keep=kept, use_cache=False).logits[0]
    parts = zip(chain(*some), logits.split(list(map(len, wanted))), strict=True)
    return [read([Question(example.premises, lexicon)] * len(own), own) for example, own in parts]


def choices(lexicon: Lexicon, example: Example, expected: list[Reading]) -> Choices:
    question, tables, rights = Question(example.premises, lexicon), [], []
    answer = question.start()
    for step, reading in zip([*example.steps(lexicon), END], expected, strict=True):
        options, evidence = question.options(answer, reading)
        tables.append(table(options, evidence, list(evidence)))
        rights.append(options.index(step if step in options else OTHER))
        answer = question.extend(answer, step)
    return Choices(list(evidence), tables, rights)


def train(tables: list[Tensor], rights: list[Tensor], seed: int) -> list[Tensor]:
    """The layers of one network. Each answer has a table of (steps, options, names), with NaN for padding."""
    torch.manual_seed(seed)
    layers = [nn.Linear(*sizes) for sizes in pairwise((tables[0].shape[-1], *HIDDEN, 1))]
    network = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(tables)).split(BATCH)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=len(batches))
    for done, batch in enumerate(batches):
        x, right = (torch.cat([each[n] for n in batch]) for each in (tables, rights))
        offered = ~x[..., 0].isnan()
        x = (x * nn.functional.dropout(torch.ones_like(x[:, :1]), DROPOUT))[offered]
        scores = torch.full(offered.shape, -torch.inf).masked_scatter(offered, network(x))
        steps = nn.functional.cross_entropy(scores, right, reduction="none")
        losses = torch.stack([each.sum() for each in steps.split([len(rights[n]) for n in batch])])
        weights = (-FOCUS * min(1, 3 * done / len(batches)) * losses.detach()).exp()
        optimizer.zero_grad()
        (weights @ losses / len(right)).backward()
        optimizer.step()
        schedule.step()
    return [torch.vstack([layer.weight.T, layer.bias]).detach() for layer in layers]


def fit(made: Sequence[Choices], left_out: Sequence[str] = (), networks: int = NETWORKS) -> Guide:
    """Several networks side by side, as one that gives the mean of their scores."""
    columns = [n for n, name in enumerate(made[0].names) if name.partition(".")[0] not in left_out]
    rows = torch.from_numpy(np.concatenate([step[:, columns] for each in made for step in each.evidence]))
    centre, scale = rows.mean(0), rows.std(0).clamp(min=0.2)
    steps = ((rows - centre) / scale).split([len(step) for each in made for step in each.evidence])
    padded = pad_sequence(list(steps), batch_first=True, padding_value=torch.nan)
    rights = [torch.tensor(each.rights) for each in made]
    tables = list(padded.split(list(map(len, rights))))
    first, *inner, last = zip(*(train(tables, rights, seed) for seed in range(networks)), strict=True)
    layers = [torch.hstack(first)]
    for parts in (*inner, last):
        weights, biases = [part[:-1] for part in parts], [part[-1] for part in parts]
        layers.append(torch.vstack([torch.block_diag(*weights), torch.cat(biases)]))
    layers[-1] = layers[-1].mean(1, keepdim=True)
    layers[0][:-1] /= scale[:, None]  # so that the guide takes the evidence as it is
    layers[0][-1] -= centre @ layers[0][:-1]
    return Guide([made[0].names[n] for n in columns], [each.numpy() for each in layers])


def foretold(guide: Guide, made: Choices) -> bool:
    """Whether each step of d is the likeliest that can be written, after the right steps before it."""
    scores = (guide(list(step), dict(zip(made.names, step.T, strict=True))) for step in made.evidence)
    return [each[:-1].argmax() for each in scores] == made.rights


def ablate(made: dict[str, list[Choices]], sets: Sequence[AnalogySet]) -> None:
    held_out = {r.name for each in sets for r in each.relations if r.split == "validation"}
    asked = [each for name in sorted(held_out) for each in made.get(name, [])]
    written = {r.name for r in sets[-1].relations}
    parts = {name: (held_out, families) for name, families in LEFT_OUT.items()}
    parts["without the written edits"] = held_out | written, ()
    for name, (relations, families) in parts.items():
        some = [each for key, own in made.items() if key not in relations for each in own]
        guide = fit(some, families, networks=1)
        print(f"{name}: {np.mean([foretold(guide, each) for each in asked]):.3f} of {len(asked)}", flush=True)


def main(is_ablation: bool) -> None:
    model, tokenizer = load_language_model(hub.pinned(MODEL, "main"), torch.device("cpu"))
    lexicon, made = Lexicon(model, tokenizer), dict[str, list[Choices]]()
    sets = [read_named("sats"), read_named("starter"), read_set(EDITS)]
    for some in batched(lessons(sets), AT_ONCE, strict=False):
        for example, expected in zip(chain(*some), readings(model, lexicon, some), strict=True):
            made.setdefault(example.relation, []).append(choices(lexicon, example, expected))
    if is_ablation:
        ablate(made, sets)
    else:
        fit(list(chain(*made.values()))).save(WEIGHTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ablate", action="store_true")
    main(parser.parse_args().ablate)
