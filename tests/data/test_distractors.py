from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analogon.data.distractors import make_distractors, spelling_neighbours, words_of
from analogon.data.named import read_named
from analogon.data.words import dictionary_words, spelling_key

sentences = st.lists(
    st.lists(st.text("abcAßя.", min_size=1, max_size=3), min_size=1, max_size=7).map(" ".join),
    min_size=1,
    max_size=6,
    unique=True,
)


@given(sentences, st.integers(0, 5))
def test_each_distractor_is_one_new_edit_of_its_source(texts, seed):
    neighbours = spelling_neighbours(words_of(texts))
    made = make_distractors(texts, neighbours, seed)
    assert len({each.text for each in made} - {"", *texts}) == len(made)
    assert all(count <= 5 for count in Counter((each.source, each.kind) for each in made).values())
    for each in made:
        before, after = texts[each.source].split(), each.text.split()
        changed = [(old, new) for old, new in zip(before, after, strict=False) if old != new]
        if each.kind == "delete":
            assert after in [before[:i] + before[i + 1 :] for i in range(len(before))]
        elif each.kind == "swap":
            assert len(changed) == 2
            assert sorted(before) == sorted(after)
        else:
            ((old, new),) = changed
            assert new in neighbours[old]


def test_a_sentence_draws_the_same_whatever_stands_beside_it():
    text = "one two three four five six seven"

    def drawn(texts, seed):
        return [each.text for each in make_distractors(texts, {}, seed) if texts[each.source] == text]

    assert drawn([text], 0) == drawn(["some other words", text], 0) != drawn([text], 1)
    assert len(drawn([text], 0)) == 10


def test_spelling_neighbours_are_other_words_nearest_first():
    found = spelling_neighbours(["walk", "Walk,", "walked", "talk", "zoo", "walk" * 7])
    assert found["walk"] == found["Walk,"] == ["walked", "talk"]
    assert found["zoo"] == []


def test_sats_gets_about_as_many_as_the_paper(public_data):
    texts = read_named("sats").texts
    assert 40_000 <= len(make_distractors(texts, spelling_neighbours(words_of(texts)))) <= 44_000


def distractors(texts):
    return make_distractors(texts, spelling_neighbours(words_of(texts)))


@pytest.mark.parametrize(
    "texts",
    [
        ["我喜欢喝咖啡。", "她想买苹果"],
        ["猫が好きです", "彼は学校へ行きました。"],
        ["ฉันกินข้าว", "แมวไม่ชอบน้ำ"],
        ["ខ្ញុំស្រឡាញ់អ្នក", "គាត់ទៅសាលា"],
        ["ຂ້ອຍບໍ່ມັກກິນກາເຟ", "ລາວໄປໂຮງຮຽນ"],
        ["ကျွန်တော်ထမင်းစားတယ်", "သူကျောင်းသွားတယ်"],
        ["我用Python写代码", "他有3只猫"],
    ],
)
def test_sentences_without_spaces_get_every_kind_and_no_spaces(texts):
    made = distractors(texts)
    assert {(each.source, each.kind) for each in made} == {
        (source, kind) for source in (0, 1) for kind in ("swap", "delete", "replace")
    }
    assert not any(" " in each.text for each in made)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("我喜欢咖啡。แมว ", min_size=2, max_size=9), min_size=1, max_size=4))
def test_swaps_and_deletions_move_whole_dictionary_words(texts):
    made = make_distractors(texts, {})
    assert {spelling_key(each.text) for each in made}.isdisjoint(map(spelling_key, texts))
    for each in made:
        words, joined = dictionary_words(texts[each.source]), each.text.replace(" ", "")
        assert each.text.count(" ") <= texts[each.source].count(" ")
        if each.kind == "swap":
            assert sorted(joined) == sorted("".join(words))
        else:
            assert joined in ["".join(words[:i] + words[i + 1 :]) for i in range(len(words))]


def test_a_space_between_clauses_stays():
    made = {each.text for each in make_distractors(["ฉันกิน แมวนอน"], {}) if each.kind == "delete"}
    assert made == {"กิน แมวนอน", "ฉัน แมวนอน", "ฉันกิน นอน", "ฉันกิน แมว"}


@pytest.mark.parametrize("real", ["The café closed.", "the cafe\u0301 closed.", "the\u00a0café  closed."])
def test_a_real_text_in_another_case_or_form_is_no_distractor(real):
    longer = "Then the café closed."
    assert "the café closed." in [each.text for each in make_distractors([longer], {})]
    assert "the café closed." not in [each.text for each in make_distractors([longer, real], {})]


def test_words_that_differ_in_a_vowel_sign_are_neighbours():
    assert spelling_neighbours(["लड़का", "लड़की", "लड़की।"])["लड़का"] == ["लड़की"]


@pytest.mark.parametrize(("name", "count"), [("starter", 17_801), ("sats", 43_718)])
def test_no_distractor_of_a_named_set_is_a_real_text_in_another_case(public_data, name, count):
    texts = read_named(name).texts
    made = distractors(texts)
    assert len(made) == count
    assert {each.text.lower() for each in made}.isdisjoint(map(str.lower, texts))
