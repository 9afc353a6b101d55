from pathlib import Path

import pytest

from analogon.data.language import other_language
from analogon.data.named import read_named
from analogon.data.read import read_set

FAULTS = Path(__file__).parents[1] / "faults"


@pytest.mark.parametrize(
    "texts",
    [
        "Der Hund schläft.|Der Hund schlief.|Die Katze frisst.|Die Katze fraß.",
        "Le chien dort.|Le chien dormait.|Elle mange une pomme.|Elle mangeait une pomme.",
        "Pes spí.|Pes spal.|Kočka běží domů.|Kočka běžela domů.",
        "El perro duerme|El perro dormía|Ella come pan|Ella comía pan",
        "Haus|Häuser|Baum|Bäume|Kind|Kinder|Buch|Bücher",
        "кот|коты|дом|дома",
        "猫|小猫|狗|小狗",
        "食べる|食べました|行く|行きました",
        "나는 학생이다|나는 학생이 아니다",
        "लड़का|लड़की|बेटा|बेटी",
    ],
)
def test_a_few_texts_tell_another_language(texts):
    assert other_language(texts.split("|"))


@pytest.mark.parametrize(
    "texts",
    [
        "",
        "1|2|3|4",
        "cat|cats|dog|dogs",
        "I run.|I ran.|She sings.|She sang.",
        "Paris|France|Berlin|Germany|Madrid|Spain|Rome|Italy",
        "Beijing (北京) is a city.|Tokyo (東京) is a city.|It is large.|It is old.",
    ],
)
def test_english_and_what_cannot_be_told_are_not_another_language(texts):
    assert not other_language(texts.split("|"))


@pytest.mark.parametrize(
    ("file", "other"),
    [
        ("crowded-vectors/de.csv", True),
        ("other-scripts/th.tsv", True),
        ("other-scripts/zh.tsv", True),
        ("other-scripts/tr3.tsv", True),
        ("mixed-pools/adv.csv", False),
        ("slashes/phrase.tsv", False),
    ],
)
def test_small_sets(file, other):
    assert other_language(read_set(FAULTS / file).texts) == other


@pytest.mark.parametrize("name", ["starter", "grid", "sats", "google", "bats", "msr"])
def test_named_sets_and_each_of_their_relations_are_english(public_data, name):
    analogies = read_named(name)
    assert not other_language(analogies.texts)
    for relation in analogies.relations:
        assert not other_language(analogies.texts[text] for text in relation.pairs.ravel()), relation.name
