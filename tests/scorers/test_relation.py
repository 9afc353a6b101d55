import json
from contextlib import ExitStack

import numpy as np
import pytest
import torch
import transformers
from draw_choices import draw
from language_models import save_tiny_flan, tiny
from small_runs import finished
from tokenizers import Tokenizer, models, pre_tokenizers

import analogon
from analogon.config.schema import parse_config
from analogon.data.named import read_named
from analogon.data.named_choices import NAMES, read_named_choices
from analogon.encoders.ngrams import Hashed
from analogon.errors import AnalogonError
from analogon.report import glossary
from analogon.report.boards import boards_of
from analogon.scorers import relation
from analogon.scorers.pair_states import PairStates
from analogon.sweep.plan import plan
from analogon.sweep.runs import collect
from analogon.tasks.choice import Choice

PAIRS = [("cat", "ball"), ("a big dog", "bone"), ("dog", "a ball"), ("cat", "cat"), ("cat", "ball bone")]
WORDS = sorted(set(f"{relation.WORDS.read_text().replace(',', '')} {' '.join(sum(PAIRS, ()))}".split()))


@pytest.fixture(scope="module")
def tokenizer():
    vocabulary = {word: number for number, word in enumerate(["<pad>", "</s>", "<s>", "<unk>", *WORDS])}
    own = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    own.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=own, unk_token="<unk>")


@pytest.fixture
def folder(tokenizer, tmp_path):
    tiny("llama", len(tokenizer)).save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def plainly(model, tokenizer, prompt, pair, layer):
    """The last state of each of two texts, which are read whole."""
    a, b = pair
    with torch.inference_mode():
        texts = (f"{prompt}\n- {line}" for line in (a, f"{a} : {b}"))
        ids = (torch.tensor([tokenizer.encode(text)]) for text in texts)
        read = (model(each, output_hidden_states=True, use_cache=False) for each in ids)
        return np.array([each.hidden_states[layer][0, -1].numpy() for each in read])


def write(path, choices=PAIRS[1:]):
    rows = [
        {"stem": stem, "choice": choices, "answer": 0, "prefix": stem[0]} for stem in (PAIRS[0], ("big", "a"))
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize("depth", [0.5, 1])
@pytest.mark.parametrize(
    "kind", ["gpt2", "llama", "qwen3", "opt", "sliding", "gemma2", "mamba", "lfm2", "bloom"]
)
def test_states_are_those_of_each_line_read_alone(kind, depth, tokenizer):
    model, prompt = tiny(kind, len(tokenizer)), "- oak : tree = category"
    wanted = np.stack([plainly(model, tokenizer, prompt, pair, int(2 * depth)) for pair in PAIRS], axis=1)
    states = PairStates(model, tokenizer, prompt, depth, ExitStack())
    assert (states.room > 0) == (kind in ("gpt2", "llama", "qwen3", "opt"))
    for room in (384, 7, 4):
        states.room = min(states.room, room)
        np.testing.assert_allclose(states.read(PAIRS), wanted, atol=1e-3, rtol=1e-3)


def test_a_score_is_the_weighted_mean_of_three_cosines(folder, tokenizer, tmp_path, monkeypatch):
    reference = relation.reference_pairs()[:6]
    monkeypatch.setattr(relation, "reference_pairs", lambda: reference)
    model = tiny("llama", len(tokenizer))

    def raw(pair):
        ways = (plainly(model, tokenizer, relation.prompt(), each, 1) for each in (pair, pair[::-1]))
        return np.array([b - 0.3 * a for a, b in ways])

    def parts(pair):
        a, b = (x / np.linalg.norm(x) for x in Hashed(2048).encode(list(pair)))
        return [*(raw(pair) - usual.mean(0)) / usual.std(0), b - a]

    def cosine(x, y):
        return x @ y / (np.linalg.norm(x) * np.linalg.norm(y) or 1)

    usual = np.vstack([raw(pair) for pair in reference])
    stem = parts(PAIRS[0])
    wanted = [
        np.average([*map(cosine, stem, parts(each), strict=True)], weights=[2, 2, 1]) for each in PAIRS[1:]
    ]
    scorer = {"model": folder, "method": "relation", "depth": 0.5}
    rows = analogon.choose(write(tmp_path / "q.jsonl"), scorer, per_analogy=True).to_pylist()
    (row,) = (row for row in rows if row["a"] == "cat")
    assert row["scores"] == pytest.approx(wanted, abs=1e-3)
    assert row["top1"] == " : ".join(PAIRS[1 + np.argmax(wanted)])


def test_a_control_reads_no_pair_again_but_another_depth_does(folder, tmp_path, monkeypatch):
    read, of = [], relation.Parts.of
    monkeypatch.setattr(relation.Parts, "of", lambda self, pairs: read.append(len(pairs)) or of(self, pairs))
    for depth in (0.5, 1):
        scorer = {"model": folder, "method": "relation", "depth": depth}
        assert analogon.choose(write(tmp_path / "q.jsonl"), scorer)["wrong_pair"][0].is_valid
    assert read == [6, 6]


def test_unknown_tokens_are_noted(folder, tmp_path):
    questions = write(tmp_path / "q.jsonl", [("dog", "zebra"), ("dog", "bone")])
    notes = analogon.choose(questions, {"model": folder, "method": "relation"})["notes"][0].as_py()
    assert "2 of 2 questions hold text that the model reads as its unknown token" in notes


def test_a_pair_that_is_too_long_is_refused(tokenizer):
    states = PairStates(tiny("gpt2", len(tokenizer)), tokenizer, "oak tree", 1, ExitStack())
    with pytest.raises(AnalogonError, match="has 1,025 tokens, and the model reads 1,024"):
        states.read([("cat " * 1020, "ball")])


def test_a_model_that_is_not_causal_is_refused(save_bert, tmp_path):
    for model in (save_bert(tmp_path / "bert"), save_tiny_flan(tmp_path / "t5")):
        with pytest.raises(AnalogonError, match="needs a causal model"):
            analogon.choose(write(tmp_path / "q.jsonl"), {"model": model, "method": "relation"})


def test_its_own_pairs_are_in_no_set_of_choices_or_its_source(public_data):
    public = set()
    for chosen in map(read_named_choices, NAMES):
        pairs = (pair for question in chosen.questions for pair in (question.stem, *question.choices))
        public |= {frozenset(chosen.texts[text].lower() for text in pair) for pair in pairs}
    for source in map(read_named, ("google", "bats")):
        for each in source.relations:
            pairs = ((a, b) for (a, _), own in zip(each.pairs, each.accepted, strict=True) for b in own)
            public |= {frozenset(source.texts[text].lower() for text in pair) for pair in pairs}
    shown = [(words[1], words[3]) for words in map(str.split, relation.prompt().splitlines()[1:])]
    assert {frozenset(["athens", "greece"]), frozenset(["cat", "carnivore"])} <= public
    assert not public & {frozenset(map(str.lower, pair)) for pair in (*shown, *relation.reference_pairs())}


def test_the_report_explains_it(folder, tmp_path):
    sweep = {"datasets": [str(write(tmp_path / "q.jsonl"))], "scorers": ["Mine"]}
    scorers = {"Mine": {"model": str(folder), "method": "relation"}}
    run = finished(
        plan(parse_config({"results": str(tmp_path / "out"), "scorers": scorers, "sweeps": [sweep]}))
    )
    (board,) = boards_of(collect(run))
    assert glossary.terms(Choice, [], board.entries)["Mine"] == glossary.METHODS["relation"]


def test_a_drawn_question_has_one_right_choice_and_wrong_ones_with_the_same_c():
    grid = read_named("grid").select("test")
    pairs = {r.name: {(grid.texts[a], grid.texts[b]) for a, b in r.pairs.tolist()} for r in grid.relations}
    questions = list(draw(grid, 50))
    assert len(questions) == 50
    for question in questions:
        own, (a, b) = pairs[question["prefix"]], question["stem"]
        assert [tuple(pair) in own for pair in ((a, b), *question["choice"])] == [
            True,
            True,
            False,
            False,
            False,
        ]
        assert len({c for c, _ in question["choice"]} - {a}) == 1
