from collections import Counter

import numpy as np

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
