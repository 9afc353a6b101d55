import tracemalloc
import zlib
from collections import Counter

import numpy as np
import pytest

from analogon.data.analogies import SetBuilder
from analogon.data.sample import sample, spell_out


def uneven():
    builder = SetBuilder()
    for name, size in (("tiny", 2), ("middling", 9), ("large", 20)):
        builder.add_pairs(name, [(f"{name} {i}", [f"{name} {i}'", f"{name} {i}''"]) for i in range(size)])
    return builder.build()


def test_a_sample_is_even_as_far_as_small_relations_allow():
    analogies = uneven()
    numbers = sample(analogies, 42, seed=0)
    assert len(set(numbers)) == 42
    relations = Counter(analogy.relation for analogy in spell_out(analogies, numbers))
    assert relations == {"tiny": 2, "middling": 20, "large": 20}


def test_a_sample_follows_its_seed_and_holds_every_smaller_one():
    analogies = uneven()
    assert set(sample(analogies, 11, 3)) < set(sample(analogies, 50, 3)) != set(sample(analogies, 50, 4))
    assert sample(analogies, 10**9, 3).tolist() == list(range(len(analogies)))


def test_spelled_analogies_are_the_sets_quadruples():
    analogies = uneven()
    numbers = sample(analogies, 30, 1)
    quadruples = np.concatenate([relation.quadruples for relation in analogies.relations])[numbers]
    spelled = [[each.a, each.b, each.c, each.accepted[0]] for each in spell_out(analogies, numbers)]
    assert spelled == np.array(analogies.texts)[quadruples].tolist()


@pytest.mark.parametrize("size", [1, 2, 7, 100, 300, 453])
@pytest.mark.parametrize("seed", [0, 5])
def test_a_sample_is_the_earliest_turns_of_whole_permutations(size, seed):
    analogies, turns = uneven(), []
    for relation in analogies.relations:
        random = np.random.default_rng([seed, zlib.crc32(relation.name.encode())])
        turns.append(random.permutation(len(relation)) + random.random())
    assert sample(analogies, size, seed).tolist() == sorted(np.argsort(np.concatenate(turns))[:size])


def test_chosen_questions_and_their_numbers_are_those_of_the_whole_list():
    whole = uneven()
    for analogies in (whole, whole.only(np.array([0, 0, 80, 453]))):
        for relation in analogies.relations:
            listed = relation.questions.tolist()
            assert relation.questions_at(np.arange(len(relation))).tolist() == listed
            for pairs in np.ndindex(len(relation.pairs), len(relation.pairs)):
                places = [number for number, each in enumerate(listed) if tuple(each) == pairs]
                assert list(relation.numbers_of(*pairs)) == places


def test_only_keeps_the_chosen_analogies_in_order():
    analogies, numbers = uneven(), np.array([1, 74, 453])
    assert spell_out(analogies.only(numbers), np.arange(3)) == spell_out(analogies, numbers)


def test_a_small_sample_of_a_large_relation_takes_a_few_bytes_an_analogy():
    builder = SetBuilder()
    builder.add_pairs("large", [(f"a{i}", [f"b{i}"]) for i in range(1000)])
    analogies = builder.build()
    tracemalloc.start()
    spelled = spell_out(analogies, sample(analogies, 10, 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(spelled) == 10 and peak < 8 * len(analogies)
