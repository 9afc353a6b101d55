"""The fast ranks against a naive float64 implementation of each formula."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loaded import load_solver

from analogon.data.analogies import SetBuilder
from analogon.data.wrong_pairs import wrong_pairs
from analogon.errors import AnalogonError
from analogon.evaluation.retrieval.counting import BLOCK
from analogon.evaluation.retrieval.outcomes import CANDIDATE_SETS, Ranks, combine, standing
from analogon.evaluation.retrieval.ranks import Originals, rank
from analogon.evaluation.retrieval.space import Space
from analogon.solvers.protocol import Solver, from_prediction

FORMULAS = ("3cosadd", "3cosmul", "pairdistance", "nearest-c", "3cosavg", "adaptive", "adaptive-heldout")


def cos(rows, vector):
    lengths = np.linalg.norm(rows, axis=1) * np.linalg.norm(vector)
    apart = np.linalg.norm(rows, axis=1) > 1e-6
    return np.divide(rows @ vector, lengths, out=np.zeros(len(rows)), where=apart & (lengths > 0))


def naive_scores(method, x, a, b, c, pairs, others, m1="weights", m2="weights", scale=1.0):
    if method == "3cosadd":
        return cos(x, b - a + c)
    if method == "3cosmul":
        sa, sb, sc = ((1 + x @ term) / 2 for term in (a, b, c))
        return sb * sc / (sa + 0.001)
    if method == "pairdistance":
        return cos(x - c, b - a)
    if method == "nearest-c":
        return cos(x, c)
    if method == "3cosavg":
        return cos(x, c + (np.mean([q - p for p, q in others], axis=0) if others else 0))
    fitted = pairs if method == "adaptive" else others
    w = np.ones(len(a))
    if fitted:
        v0, v1 = (scale * np.array(side) for side in zip(*fitted, strict=True))
        spread = np.linalg.norm((v0 - v1) - (v0 - v1).mean(axis=0), axis=0)
        w = np.exp(np.abs(v0).max(axis=0) + np.abs(v1).max(axis=0) - spread)
    w1, w2 = (w if m == "weights" else 1 for m in (m1, m2))
    return cos(x * w2, w1 * c - w1 * a + w2 * b)


def naive(analogies, items, distractors, method, fold, **options):
    """For each analogy and candidate set: the rank and whether it is lost to ties, and every candidate's score."""
    x = np.concatenate([items, distractors]).astype(np.float64)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    names = [text.upper() if fold else text for text in analogies.texts]
    same = [[row for row, other in enumerate(names) if other == name] for name in names]
    for relation in analogies.relations:
        unique = {(same[p][0], same[q][0]) for p, q in relation.pairs}
        for (_, right), terms in zip(relation.questions, relation.quadruples, strict=True):
            a, b, c, d = (same[term][0] for term in terms)
            pairs, others = ([(x[p], x[q]) for p, q in each] for each in (unique, unique - {(c, d)}))
            scores = naive_scores(method, x, x[a], x[b], x[c], pairs, others, **options)
            ranks = {}
            for name, (keep_premises, add_distractors) in CANDIDATE_SETS.items():
                allowed = np.ones(len(x), bool)
                allowed[len(items) :] = add_distractors
                allowed[same[a] + same[b] + same[c]] = keep_premises
                right_rows = [row for text in relation.accepted[right] for row in same[text] if allowed[row]]
                allowed[right_rows] = False
                ranks[name] = 0, False
                if right_rows:
                    best = max(right_rows, key=scores.__getitem__)
                    ties = (abs(scores - scores[best]) <= 1e-12) | (
                        np.linalg.norm(x - x[best], axis=1) <= 1e-6
                    )
                    beaten = (allowed & ~ties & (scores > scores[best])).sum()
                    ranks[name] = 1 + beaten + (allowed & ties).sum(), (allowed & ties).any() and not beaten
            yield ranks, scores


def random_case(seed, width, spread, distractor_count):
    """Few texts, so that answers are often premises; copied vectors and near copies, so that scores tie."""
    rng = np.random.default_rng(seed)
    words = [f"{case}{number}" for number in range(12) for case in "wW"]
    builder = SetBuilder()
    for name in ("first", "second"):
        pairs = [
            (rng.choice(words), rng.choice(words, rng.integers(1, 4))) for _ in range(rng.integers(2, 6))
        ]
        builder.add_pairs(name, pairs)
    analogies = builder.build()
    centre = rng.normal(size=width)
    items = centre + spread * rng.normal(size=(len(analogies.texts), width))
    items[rng.integers(len(items), size=2)] = items[rng.integers(len(items), size=2)]
    distractors = centre + spread * rng.normal(size=(distractor_count, width))
    copies = rng.integers(distractor_count, size=12)
    noise = rng.choice([0, 2e-7, 1e-5, 1e-4], size=(12, 1)) * rng.normal(size=(12, width))
    distractors[copies] = items[rng.integers(len(items), size=12)] + noise
    return analogies, items.astype(np.float32), distractors.astype(np.float32)


def assert_equal_to_naive(case, method, fold=False, **options):
    analogies, items, distractors = case
    space, solver = Space.of_texts(items, analogies.texts, fold), load_solver(method, **options)
    real, made = rank(analogies, space, solver), rank(analogies, space, solver, distractors)
    expected = list(naive(analogies, items, distractors, method, fold, **options))
    for name, (keep_premises, add_distractors) in CANDIDATE_SETS.items():
        found = combine(real, made if add_distractors else None, keep_premises)
        assert list(zip(found.rank, found.tied, strict=True)) == [ranks[name] for ranks, _ in expected]


def naive_wrong(analogies, items, distractors, method):
    """Each analogy's rank under its wrong pair, by candidate set."""
    x = np.concatenate([items, distractors]).astype(np.float64)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    for relation, drawn in zip(analogies.relations, wrong_pairs(analogies), strict=True):
        for (left, right), (own_a, own_b, c, d) in zip(relation.questions, relation.quadruples, strict=True):
            source = analogies.relations[drawn[left, 0]]
            (a, b), unique = source.pairs[drawn[left, 1]], set(map(tuple, source.pairs))
            examples = ([(x[p], x[q]) for p, q in each] for each in (unique, unique - {(c, d)}))
            scores, ranks = naive_scores(method, x, x[a], x[b], x[c], *examples), {}
            for name, (keep_premises, add_distractors) in CANDIDATE_SETS.items():
                allowed = (np.arange(len(x)) < len(items)) | add_distractors
                allowed[[a, b, c, own_a, own_b]] = keep_premises
                answers = [row for row in relation.accepted[right] if allowed[row]]
                allowed[answers] = False
                best = max(answers, key=scores.__getitem__, default=0)
                beats = (scores >= scores[best] - 1e-12) | (np.linalg.norm(x - x[best], axis=1) <= 1e-6)
                ranks[name] = 1 + (allowed & beats).sum() if answers else 0
            yield ranks


@pytest.mark.parametrize("method", FORMULAS)
def test_ranks_under_the_wrong_pair_equal_the_naive_ones_and_move_no_real_rank(method, monkeypatch):
    for seed in range(6):
        monkeypatch.setattr("analogon.evaluation.retrieval.ranks._LARGE", (0, 10**9)[seed % 2])
        analogies, items, distractors = random_case(seed, 12, 1, (20, 20, BLOCK + 9)[seed % 3])
        space, solver = Space.of_texts(items, analogies.texts), load_solver(method)
        expected = list(naive_wrong(analogies, items, distractors, method))
        plain, (real, full), (_, brief) = (
            [rank(analogies, space, solver, pool) for pool in (None, distractors)],
            *(
                zip(
                    *(
                        rank(analogies, space, solver, pool, control=control).halves()
                        for pool in (None, distractors)
                    ),
                    strict=True,
                )
                for control in ("ranks", "hits")
            ),
        )
        for name, (keep, add) in CANDIDATE_SETS.items():
            found = [
                standing(own, made if add else None, keep)[0] for own, made in (plain, real, full, brief)
            ]
            assert found[0].tolist() == found[1].tolist()
            assert found[2].tolist() == [each[name] for each in expected]
            assert (found[3] == 1).tolist() == [each[name] == 1 for each in expected]


@pytest.mark.parametrize("method", FORMULAS)
@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    width=st.sampled_from([5, 33, 768]),
    spread=st.sampled_from([0.001, 0.05, 3]),
    distractors=st.sampled_from([40, BLOCK + 77]),
    fold=st.booleans(),
)
def test_ranks_equal_a_naive_implementation(method, seed, width, spread, distractors, fold):
    assert_equal_to_naive(random_case(seed, width, spread, distractors), method, fold)


@pytest.mark.parametrize("m1", ["weights", "identity"])
@pytest.mark.parametrize("m2", ["weights", "identity"])
def test_adaptive_takes_each_choice_of_matrices(m1, m2):
    assert_equal_to_naive(random_case(1, 8, 3, 60), "adaptive-heldout", m1=m1, m2=m2, scale=3.0)


def plain_case(pairs=8, distractors=3000, width=16):
    builder, rng = SetBuilder(), np.random.default_rng(0)
    builder.add_pairs("r", [(f"a{i}", [f"b{i}"]) for i in range(pairs)])
    items = np.repeat(rng.normal(size=(pairs, width)), 2, axis=0) + 0.4 * rng.normal(size=(2 * pairs, width))
    return builder.build(), items.astype(np.float32), rng.normal(size=(distractors, width)).astype(np.float32)


@pytest.mark.parametrize("method", FORMULAS)
def test_top_five_are_the_best_of_all_pools(method):
    analogies, items, distractors = plain_case()
    space, solver = Space.of_texts(items, analogies.texts), load_solver(method)
    found = combine(rank(analogies, space, solver), rank(analogies, space, solver, distractors), True)
    best = np.array([np.argsort(-s)[:5] for _, s in naive(analogies, items, distractors, method, False)])
    assert (found.top + len(items) * found.top_is_distractor).tolist() == best.tolist()
    assert found.is_premise.tolist() == (best[:, :1] == analogies.relations[0].quadruples[:, :3]).tolist()


@pytest.mark.parametrize("method", FORMULAS)
def test_a_crowded_pool_too_large_for_float32_is_ranked_exactly(method):
    analogies, items, distractors = plain_case(pairs=12, distractors=4000)
    case = analogies, *(1 + np.float32(2e-4) * vectors for vectors in (items, distractors))
    assert_equal_to_naive(case, method)


def test_ties_are_judged_by_the_encoders_vectors_where_a_solver_maps_them():
    analogies, items, _ = plain_case()
    twins = items[1::2] + np.float32(3e-7) * np.sign(items[:-1:2])
    items, twins = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in (items, twins))
    space, solver = Space.of_texts(items, analogies.texts), load_solver("3cosadd")
    moved = items[1::2] + 100 * (twins - items[1::2])
    real = rank(analogies, space, solver)
    hits = combine(real, None, False).rank == 1
    assert not combine(real, rank(analogies, space, solver, moved), False).tied.any()
    made = rank(analogies, space, solver, moved, originals=Originals(items, twins, 100))
    assert hits.any()
    assert combine(real, made, False).tied.tolist() == hits.tolist()


def test_a_tie_is_a_miss_and_the_rival_comes_first():
    analogies, items, _ = plain_case()
    space, solver = Space.of_texts(items, analogies.texts), load_solver("3cosadd")
    real = rank(analogies, space, solver)
    hits = combine(real, None, False).rank == 1
    tied = combine(real, rank(analogies, space, solver, 2 * items[1::2]), False)
    assert hits.any()
    assert not (tied.rank == 1).any()
    assert tied.tied.tolist() == hits.tolist()
    assert tied.top_is_distractor[hits, 0].all()


def test_a_zero_vector_is_unknown_as_a_term_and_never_an_answer():
    analogies, items, _ = plain_case()
    items[3] = 0
    found = combine(
        rank(analogies, Space.of_texts(items, analogies.texts), load_solver("3cosadd")), None, True
    )
    assert found.known.tolist() == (analogies.relations[0].quadruples != 3).all(axis=1).tolist()
    assert 3 not in found.top


def test_a_solver_is_never_shown_the_answer():
    analogies, items, _ = plain_case(pairs=3)
    seen = []

    def spy(premises):
        seen.append(premises)
        return load_solver("3cosadd").probe(premises)

    rank(analogies, Space.of_texts(items, analogies.texts), Solver(spy, examples="others", raw=True))
    assert len(seen) == 3
    for premises, d in zip(seen, items[1::2], strict=True):
        shown = np.concatenate([premises.vectors, *premises.examples])
        assert len(premises.examples) == 2
        assert not (shown == d).all(axis=1).any()


def test_a_prediction_ranks_as_its_formula_does(tmp_path):
    analogies, items, _ = plain_case(pairs=40)
    space = Space.of_texts(items, analogies.texts)
    rank(analogies, space, from_prediction(lambda a, b, c: b - a + c)).save(tmp_path / "ranks.parquet")
    stored = combine(Ranks.load(tmp_path / "ranks.parquet"), None, True)
    assert (
        stored.rank.tolist()
        == combine(rank(analogies, space, load_solver("3cosadd")), None, True).rank.tolist()
    )


@pytest.mark.parametrize(
    ("predict", "message"), [(lambda a, b, c: c * np.nan, "NaN"), (lambda a, b, c: c[1:], "shape")]
)
def test_a_broken_solver_gives_no_score(predict, message):
    analogies, items, _ = plain_case()
    with pytest.raises(AnalogonError, match=message):
        rank(analogies, Space.of_texts(items, analogies.texts), from_prediction(predict))
