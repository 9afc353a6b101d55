import random

import pytest

from analogon.evaluation.text.letters import named_option

OPTIONS = [("cat", "kitten"), ("oak", "acorn"), ("hot", "cold"), ("pen", "ink")]
MANNERS = [
    "{L}",
    " {l}\n",
    "({L})",
    "**{L}**",
    "{L}. {c} : {d}",
    "Option {L}",
    "Answer: {L}",
    "**Answer:** {L}) {c} : {d}\n\nLet me know if I can help!",
    "The answer is {L} because the pairs are alike.",
    "A hard one. I think the correct option is ({L}).",
    "<think>Is it {O}? The answer is {O}. No.</think>\n{L}",
    "{O} is tempting, but it fails.\n\n{L}",
    "At first the answer is {O}. On reflection, the final answer is {L}.",
    "A. no\nB. no\nC. no\nD. no\nSo $\\boxed{{\\text{{{L}}}}}$",
    '{{"answer": "{L}"}}',
    "It must be {L}.",
    "{c} is to {d}",
    "答案：{L}",
]


@pytest.mark.parametrize("manner", MANNERS)
def test_an_option_is_found_in_any_manner(manner):
    for number, (letter, (c, d)) in enumerate(zip("ABCD", OPTIONS, strict=True)):
        reply = manner.format(L=letter, l=letter.lower(), O="ABCD"[number - 1], c=c, d=d)
        assert named_option(reply, OPTIONS) == number, reply


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "E",
        "I cannot help with that.",
        "A good question!",
        "The answer is a matter of taste.",
        "The answer is B or C.",
        "A or B",
        "A, B",
        "<think>The answer is B",
        "<think>B</think>",
        "A. cat : kitten\nB. oak : acorn",
    ],
)
def test_a_reply_that_names_no_single_option_counts_for_none(reply):
    assert named_option(reply, OPTIONS) is None


def test_a_reply_that_was_cut_off_counts_only_by_how_it_begins():
    assert named_option("B. oak : acorn, since an oak", OPTIONS, is_cut=True) == 1
    assert named_option("Let me see whether the answer is B", OPTIONS, is_cut=True) is None


def test_any_reply_gives_an_option_or_none():
    rng, parts = (
        random.Random(0),
        [*"ABEIa.()*\n :", "answer", "<think>", "</think>", "\\boxed{", "oak", "acorn"],
    )
    found = {named_option("".join(rng.choices(parts, k=rng.randrange(9))), OPTIONS) for _ in range(3000)}
    assert found == {None, 0, 1}
