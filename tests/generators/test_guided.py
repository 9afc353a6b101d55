import subprocess
import sys
from itertools import accumulate, chain

import fit_guide
import numpy as np
import pytest
import torch
from language_models import FLAN, SMOL, plan, save_tiny_flan, tiny, tokenizer_of

import analogon
from analogon.errors import AnalogonError
from analogon.generators import guided
from analogon.generators.guided.choosing import choose, likelihoods, shortlist
from analogon.generators.guided.evidence import Question
from analogon.generators.guided.generator import Guided, needs_model
from analogon.generators.guided.guide import Guide
from analogon.generators.guided.pieces import Lexicon, pieces, prompt
from analogon.generators.guided.script import Span, describe, draft
from analogon.generators.guided.search import Likelihood, Search, decoder_start
from analogon.generators.protocol import Output, Premises
from analogon.generators.registry import GENERATORS
from analogon.models import hub
from analogon.models.language import load_language_model

GUIDE = Guide.load(guided.WEIGHTS)
EDITS = [
    Premises("The kettle is hot.", "The kettle is not hot.", "My bicycle is rusty."),
    Premises("Ida paints a gate.", "Ida painted a gate.", "The twins on our street wash a van."),
    Premises("We swim on Mondays.", "On Mondays, we swim.", "They bake on Fridays."),
    Premises("goat", "goats", "lamp"),
]


@pytest.fixture(
    scope="module",
    params=[("qwen2", SMOL), ("bloom", SMOL), ("flan", FLAN)],
    ids=["trees", "causal", "encoder-decoder"],
)
def random_model(request):
    tokenizer = tokenizer_of(request.param[1])
    return tiny(request.param[0], len(tokenizer)), tokenizer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_flan(tmp_path_factory.mktemp("model"))


def test_pieces_keep_their_spaces_and_split_off_clitics_and_marks():
    assert pieces("She isn't here , Zoë!") == [" She", " isn", "'t", " here", " ,", " Zoë", "!"]


def test_a_script_tells_what_is_moved_dropped_and_inserted():
    script = describe([0, 1, 2, 3, 4], [3, 4, 9, 0, 1])
    assert script.spans == [Span(0, 2, 3), Span(2, 3, None), Span(3, 5, 0)]
    assert script.inserted == [2]


def test_the_best_draft_carries_a_move_over_to_spans_of_other_lengths():
    a, b, c = [0, 1, 2, 3], [2, 3, 4, 0, 1], [0, 5, 6, 2, 7]
    drafts = draft(a, b, c, describe(a, b), np.eye(8, dtype=np.float32))
    assert [word for word in drafts.words[0] if word != 8] == [2, 7, 4, 0, 5, 6]
    assert drafts.chances.sum() == pytest.approx(1)


def test_a_saved_guide_computes_a_network_with_one_hidden_layer(tmp_path):
    layers = [np.array([[1], [2], [-1]], np.float32), np.array([[3], [5]], np.float32)]
    Guide(["x", "y"], layers).save(tmp_path / "guide")
    scores = Guide.load(tmp_path / "guide")(["p", "q"], {"y": 0.25, "x": [0, 1], "unused": 9})
    assert np.exp(scores) == pytest.approx(np.exp([0, 1.5]) / np.exp([0, 1.5]).sum())


def plain_scores(model, given, tokens):
    """The log-probabilities before each of `tokens` and after the last, from one pass over the whole text."""
    inputs = {"input_ids": given + tokens}
    if model.config.is_encoder_decoder:
        inputs = {"input_ids": given, "decoder_input_ids": decoder_start(model) + tokens}
    with torch.inference_mode():
        logits = model(**{name: torch.tensor([ids]) for name, ids in inputs.items()}).logits
    return logits[0, -len(tokens) - 1 :].log_softmax(-1)


def test_an_answer_that_changes_c_as_b_changes_a_beats_a_slightly_likelier_one():
    found = {"They bake.": Likelihood(-1, -1), "On Fridays, they bake.": Likelihood(-2, -2)}
    assert next(iter(shortlist(EDITS[2], found))) == "On Fridays, they bake."


def test_an_unlikely_answer_gives_way_to_c_unless_c_is_short(random_model):
    undecided = Guide(["form.end"], [np.zeros((2, 1), np.float32)])
    sentence, word = Guided(*random_model, undecided).generate(EDITS[2:], seed=0)
    assert sentence.text == EDITS[2].c
    assert word.text not in EDITS[3]


def test_a_close_call_goes_to_the_answer_from_which_b_is_likeliest(random_model):
    model, tokenizer = random_model
    search, (a, b, c) = Search(model, Lexicon(model, tokenizer), GUIDE, 4, 100), EDITS[0]
    rivals = ["My bicycle is not rusty.", "My bicycle is never rusty.", "My bicycle is uncommonly rusty."]
    text = tokenizer.encode(" " + b, add_special_tokens=False)
    turned = [tokenizer.encode(f"{c} => {answer}\n{a} =>") for answer in rivals]
    expected = [plain_scores(model, given, text)[range(len(text)), text].sum().item() for given in turned]
    assert likelihoods(model, [(given, text) for given in turned]) == pytest.approx(expected, abs=1e-3)
    worst, _, best = (rivals[n] for n in np.argsort(expected))
    for lead, answer in ((0.001, best), (3, worst)):
        assert choose(search, EDITS[:1], [{worst: Likelihood(0, 0), best: Likelihood(-lead, 0)}]) == [answer]


def test_the_search_reads_what_a_plain_forward_pass_gives(random_model, monkeypatch):
    model, tokenizer = random_model
    lexicon, seen, options = Lexicon(model, tokenizer), [], Question.options

    def spy(question, answer, reading):
        seen.append((question.premises, answer.written, reading))
        return options(question, answer, reading)

    monkeypatch.setattr(Question, "options", spy)
    questions, prompts = [Question(p, lexicon) for p in EDITS], [prompt(lexicon, p) for p in EDITS]
    for question in questions:
        question.doubt = -np.inf
    found = Search(model, lexicon, GUIDE, 4, 100)(questions, prompts)
    assert all(answers and answers.keys().isdisjoint(p) for answers, p in zip(found, EDITS, strict=True))
    assert len(seen) > 30
    for premises, written, reading in seen[::3]:
        given, tokens = prompt(lexicon, premises), [t for piece in written for t in lexicon.tokens(piece)]
        expected = plain_scores(model, given, tokens)[-1, list(reading.scores)].tolist()
        assert list(reading.scores.values()) == pytest.approx(expected, abs=1e-3)


def test_an_answer_does_not_depend_on_the_other_analogies(random_model):
    odd = [
        Premises("кот спит", "кот не спит", "пёс лает"),
        Premises("猫", "猫们", "狗"),
        Premises("बिल्ली", "बिल्लियाँ", "लड़की"),
        Premises(".", "?", "\u200b"),
        Premises("x </s>", "x <|im_end|>", "{}\n😀"),
    ]
    generator = Guided(*random_model, GUIDE)
    together = generator.generate([*EDITS, *odd, EDITS[0]], seed=0)
    assert together == [generator.generate([each], seed=1)[0] for each in [*EDITS, *odd, EDITS[0]]]
    assert all(output.text and not output.truncated for output in together)


def test_what_cannot_be_searched_is_answered_by_a_premise(random_model):
    cases = {
        Premises("one", "two", "one"): Output("two", False),
        Premises("one", "one", "three"): Output("three", False),
        Premises(" ", "two", "three"): Output("three", False),
        Premises("one", "two", ""): Output("", False),
        Premises("Owls hunt at night", "A mill grinds corn", "Tea is hot"): Output("Tea is hot", False),
        Premises("one", "two", "word " * 5000): Output("word " * 5000, True),
        Premises("one", "two", "☃" * 5000): Output("☃" * 5000, True),
    }
    assert Guided(*random_model, GUIDE).generate(list(cases), seed=0) == list(cases.values())
    assert all(map(needs_model, EDITS))


def test_a_real_model_inserts_inflects_and_moves():
    model, tokenizer = load_language_model(hub.pinned(SMOL, "main"), torch.device("cpu"))
    answers = [output.text for output in Guided(model, tokenizer, GUIDE).generate(EDITS, seed=0)]
    expected = [
        "My bicycle is not rusty.",
        "The twins on our street washed a van.",
        "On Fridays, they bake.",
        "lamps",
    ]
    assert (guided.VERSION, answers) == ("2", expected)


def test_the_fit_reads_each_lesson_as_a_plain_forward_pass_does():
    tokenizer = tokenizer_of(SMOL)
    model, example = tiny("llama", len(tokenizer)), fit_guide.Example
    lexicon, (a, b, _) = Lexicon(model, tokenizer), EDITS[0]
    lessons = [
        [example("", EDITS[0], "My bicycle is not rusty."), example("", Premises(a, b, "I am."), "I'm not.")],
        [example("", EDITS[3], "lampposts")],
    ]
    for each, readings in zip(chain(*lessons), fit_guide.readings(model, lexicon, lessons), strict=True):
        steps = [lexicon.tokens(step) for step in each.steps(lexicon)]
        scores = plain_scores(model, prompt(lexicon, each.premises), [*chain(*steps)])
        for reading, place in zip(readings, accumulate(map(len, steps), initial=0), strict=True):
            expected = scores[place, list(reading.scores)].tolist()
            assert list(reading.scores.values()) == pytest.approx(expected, abs=1e-3)


def test_the_command_the_api_and_solve_agree(folder, pair_folder, command):
    name = f"guided:{folder}"
    rows = command("generate", pair_folder, "--generator", name, "--sample", 4, "--json")
    assert (rows[0]["generator"], rows[0]["n"]) == (name, 4)
    assert f"guide:{guided.VERSION}@" in rows[0]["signature"]
    first = analogon.generate(pair_folder, name, sample=4, per_analogy=True).to_pylist()[0]
    (solved,) = command("solve", first["a"], first["b"], first["c"], "--generator", name, "--json")
    assert solved["answer"] == first["answer"]


def test_the_key_covers_the_model_the_guide_and_the_version(folder, tmp_path, monkeypatch):
    keys = [plan(name).key for name in (folder, f"guided:{SMOL}", f"guided:{folder}")]
    assert plan(f"guided:{folder}", batch_size=2).key == keys[-1]
    monkeypatch.setattr(guided, "VERSION", "other")
    keys.append(plan(f"guided:{folder}").key)
    Guide(GUIDE.names, [2 * layer for layer in GUIDE.layers]).save(tmp_path / "guide")
    monkeypatch.setattr(guided, "WEIGHTS", tmp_path / "guide")
    keys.append(plan(f"guided:{folder}").key)
    assert len(set(keys)) == 5


def test_planning_imports_no_torch():
    code = (
        "import sys; from analogon.config import schema as config; from analogon.sweep import plan;"
        "plan.plan(config.parse_config({'sweeps': [{'datasets': ['starter'], 'generators': ['guided:gpt2']}]}));"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_missing_model_and_idle_settings_are_refused():
    with pytest.raises(ValueError, match="name a model after"):
        GENERATORS.parse({"model": "guided:"})
    with pytest.raises(ValueError, match="'temperature' has no effect"):
        GENERATORS.parse({"model": "guided:gpt2", "temperature": 2})
    with pytest.raises(AnalogonError, match="Cannot find the model"):
        plan("guided:./nowhere")
