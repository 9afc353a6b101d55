import random
import unicodedata

import jiwer
import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer
from nltk.translate.meteor_score import meteor_score
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from analogon.data.sample import Analogy
from analogon.evaluation.text import wordnet
from analogon.evaluation.text.answers import parse_answer
from analogon.evaluation.text.measures import mean_meteor, statistics
from analogon.evaluation.text.words import bleu_words, nltk_words
from analogon.tasks.generation import Generation

WORDS = [
    "The",
    "the",
    "car",
    "cars",
    "auto",
    "big",
    "great",
    "run",
    "runs",
    "running",
    "go",
    "isn't",
    "3.5,",
    ".",
]
PIECES = [
    *"      \"'`.,:;-()]<«»”’?*&\n\t\xa0",
    "a",
    "1",
    "'s",
    "n't",
    "cannot",
    "wanna",
    "'tis",
    "...",
    "&amp;",
]
words = NLTKWordTokenizer().tokenize


def corpus_scores(counts):
    return {each.name: each.measure(counts) for each in Generation.metrics if each.measure}


@pytest.fixture
def synonyms(nltk_path):
    nltk_path("corpora/wordnet")
    return wordnet.load()


def cases(references):
    """Few words, so that they repeat, share stems and are synonyms."""
    chance = random.Random(0)

    def sentence(least):
        return " ".join(chance.choices(WORDS, k=chance.randint(least, 12)))

    asked = [Analogy("r", "a", "b", "c", tuple(sentence(1) for _ in range(references))) for _ in range(400)]
    return asked, [chance.choice([sentence(0), each.accepted[-1] + " " + sentence(0)]) for each in asked]


@settings(max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_words_found_piece_by_piece_are_those_of_the_whole_text(text):
    assert list(nltk_words()(text)) == words(text)
    assert list(bleu_words()(text)) == Tokenizer13a()(text.rstrip()).split()


@pytest.mark.parametrize("references", [1, 3])
def test_meteor_and_bleu_equal_their_libraries(synonyms, references):
    asked, answers = cases(references)
    counts = statistics(asked, answers, synonyms)
    both = zip(asked, answers, strict=True)
    assert counts["meteor"].tolist() == [meteor_score(map(words, q.accepted), words(x)) for q, x in both]
    streams = list(zip(*(each.accepted for each in asked), strict=True))
    bleu = sacrebleu.corpus_bleu(answers, streams, smooth_method="none", force=True).score / 100
    assert 0 < bleu == pytest.approx(corpus_scores(counts)["bleu"])


def test_wer_equals_jiwers_and_mean_meteor_is_the_mean(synonyms):
    asked, answers = cases(1)
    counts, references = statistics(asked, answers, synonyms), [each.accepted[0] for each in asked]
    assert corpus_scores(counts)["wer"] == pytest.approx(jiwer.wer(references, answers))
    assert mean_meteor(answers, references) == pytest.approx(counts["meteor"].mean())


def test_any_accepted_answer_is_exact():
    counts = statistics([Analogy("r", "cat", "kitten", "dog", ("puppy", "pup"))] * 2, ["pup", "Pup"], None)
    assert counts["exact_match"].tolist() == [True, False]
    assert counts["word_errors"].tolist() == [0, 1]
    assert np.isnan(counts["meteor"]).all()


@pytest.mark.parametrize(
    ("answer", "f1"),
    [
        ("She sang here and he danced.", 1),
        ("She sings here today and he dances.", 0),
        ("She sang here today and he dances.", 2 * 1 / (1 + 3)),
        ("She sings here and he dances.", 2 * 1 / (1 + 3)),
        ("She sang here and they danced.", 2 * 3 / (4 + 3)),
        ("It rained.", 0),
        ("", 0),
    ],
)
def test_edit_f1_pays_for_the_right_edits_and_not_for_copying_or_saying_nothing(answer, f1):
    c, d = "She sings here today and he dances.", "She sang here and he danced."
    counts = statistics([Analogy("r", "It rains today.", "It rained.", c, (d,))], [answer], None)
    assert corpus_scores(counts)["edit_f1"] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("output", "premises", "parsed"),
    [
        ("why => first => last ", "abc", ("last", False)),
        (" no mark ", "abc", ("no mark", True)),
        ("why =>", "abc", ("", False)),
        ("why => x => y!", ("p", "p!", "x => y"), ("x => y!", False)),
        ("x => y!", ("p", "p!", "x => y"), ("x => y!", True)),
        ("why => x => y", ("p q", "p => q", "x y"), ("x => y", False)),
        ("why => x y", ("p => q", "p q", "x => y"), ("x y", False)),
    ],
)
def test_the_answer_follows_the_last_separator_that_is_not_a_premises_own(output, premises, parsed):
    assert parse_answer(output, "=>", *premises) == parsed


@settings(derandomize=True, max_examples=200)
@given(st.text(), st.lists(st.text(' ab"{}\n(='), min_size=1, max_size=4), st.sampled_from(["=>", "(END)"]))
def test_a_sentence_that_is_written_after_the_separator_comes_back_whole(reasoning, parts, separator):
    c = separator.join(parts)
    assert parse_answer(f"{reasoning} {separator} {c}", separator, "a", "b", c) == (c.strip(), False)
    assert parse_answer(c, separator, "a", "b", c) == (c.strip(), True)


def scores(c, references, answers, synonyms=None):
    counts = statistics([Analogy("r", "a", "b", c, (d,)) for d in references], answers, synonyms)
    return corpus_scores(counts) | {"meteor": counts["meteor"].mean()}


@pytest.mark.parametrize(
    ("tokenizer", "c", "d"),
    [
        ("zh", "她想买苹果。", "她不想买苹果。"),
        ("zh", "我用Python写代码", "我不用Python写代码"),
        ("char", "私は猫が好きです。", "私は猫が好きでした。"),
        ("char", "ฉันชอบกินกาแฟ", "ฉันไม่ชอบกินกาแฟ"),
        ("char", "ខ្ញុំស្រឡាញ់អ្នក", "ខ្ញុំមិនស្រឡាញ់អ្នកទេ"),
        ("char", "ຂ້ອຍມັກກິນກາເຟ", "ຂ້ອຍບໍ່ມັກກິນກາເຟ"),
        ("char", "ကျွန်တော်ထမင်းစားတယ်", "ကျွန်တော်ထမင်းမစားဘူး"),
        ("13a", "나는 오늘 학교에 간다", "나는 오늘 학교에 가지 않는다"),
        ("13a", "वह आज घर जाता है।", "वह आज घर नहीं जाता है।"),
    ],
)
def test_a_right_answer_is_perfect_and_a_near_one_near_in_any_script(synonyms, tokenizer, c, d):
    right, near = scores(c, [d], [d], synonyms), scores(c, [d, d], [d, c], synonyms)
    assert (right["wer"], right["bleu"], right["edit_f1"]) == pytest.approx((0, 1, 1))
    assert 0 < near["wer"] < 0.5 < near["meteor"] < right["meteor"] and right["meteor"] > 0.98
    peer = sacrebleu.corpus_bleu([d, c], [[d, d]], smooth_method="none", tokenize=tokenizer)
    assert near["bleu"] == pytest.approx(peer.score / 100)


def test_a_missing_full_stop_costs_a_chinese_sentence_what_it_costs_an_english_one(synonyms):
    chinese = scores("她想买苹果。", ["她不想买苹果。"], ["她不想买苹果"], synonyms)
    english = scores("she can buy apples.", ["she never buys apples."], ["she never buys apples"], synonyms)
    assert (chinese["wer"], chinese["meteor"]) == (0.25, english["meteor"])


def test_the_references_decide_how_an_answer_is_split():
    d = "she never buys apples"
    assert scores("c", [d], [f"{d} 她不想买苹果她不想买苹果"])["wer"] == 0.25
    mixed = statistics([Analogy("r", "a", "b", "c", (text,)) for text in (d, "ฉันกินข้าว")], [d, ""], None)
    assert mixed["reference_words"].tolist() == [4, 3]
    assert mixed["ngrams"][:, 1].tolist() == [4, len("ฉันกินข้าว")]


def test_single_words_stay_whole():
    assert scores("แมว", ["ลูกแมว"], ["ลูกไก่"])["wer"] == 1


@pytest.mark.parametrize(("set_form", "answer_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_unicode_forms_score_alike(synonyms, set_form, answer_form):
    texts = ["un été", "des étés", "la clé est cassée", "les clés sont cassées"]

    def counted(set_form, answer_form):
        a, b, c, d = (unicodedata.normalize(set_form, text) for text in texts)
        answers = [unicodedata.normalize(answer_form, text) for text in texts]
        counts = statistics([Analogy("r", a, b, c, (d,))] * 4, answers, synonyms)
        return {name: values.tolist() for name, values in counts.items()}, mean_meteor(answers, [d] * 4)

    assert counted(set_form, answer_form) == counted("NFC", "NFC")
    assert counted(set_form, answer_form)[0]["exact_match"] == [False, False, False, True]


def test_a_separator_is_found_in_either_unicode_form():
    assert parse_answer("car Re\u0301ponse: oui", "Réponse:", "a", "b", "c") == ("oui", False)
