from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from analogon.data.distractors import make_distractors, spelling_neighbours, words_of
from analogon.data.named import read_named

sentences = st.lists(
    st.lists(st.text("abcAß字.", min_size=1, max_size=3), min_size=1, max_size=7).map(" ".join),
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
