import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analogon.data.analogies import SetBuilder
from analogon.data.words import dictionary_words, is_word, spelling_key, split_words

WORDS = """北京 北京大学 自行车 T恤 卡拉OK 好。 ลูกแมว ลูกสุนัข โรงพยาบาล 食べました 食べさせられました 美しくなかった
読んでいます 勉強しました たべました お母さん ご家族 男の子 スマートフォンケース レオナルド・ダ・ヴィンチ
កូនឆ្មា ວຽງຈັນ ရန်ကုန် 학생입니다 लड़कियाँ བོད་སྐད"""
SENTENCES = """我喜欢喝咖啡。 我喜欢喝咖啡 他是学生。 我用Python写代码 会议在周一/周二举行。 ฉันกินข้าว
私は学生です 雨が降る これはペンです わたしはがくせいです 彼は走った。 ខ្ញុំស្រឡាញ់អ្នក ຂ້ອຍບໍ່ມັກກິນກາເຟ ကျွန်တော်ထမင်းစားတယ်
ฉันไม่ชอบกินกาแฟ 猫が好きです ང་སློབ་ཕྲུག་ཡིན།"""
SPACED = "abÉé\u0301ßяλ나는लड़कبي1.,-'( \t\n\u00a0\u2009\u200b😀。"
quick = settings(derandomize=True, max_examples=300, deadline=None)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("word", WORDS.split())
def test_words_and_short_compounds_are_one_word(word, form):
    word = unicodedata.normalize(form, word)
    assert is_word(word) and split_words(word) == [word]


@pytest.mark.parametrize("sentence", [*SENTENCES.split(), "나는 학생입니다", "वह घर जाता है"])
def test_sentences_are_several_words(sentence):
    assert not is_word(sentence) and len(split_words(sentence)) > 1


@pytest.mark.parametrize(
    "words", ["她|不想|买|苹果。", "他|说：|「你好」", "我|用|e-mail|联系", "ฉัน|กิน|ข้าว", "𠮷|野家|に|行く"]
)
def test_punctuation_stays_with_its_word(words):
    assert split_words(words.replace("|", "")) == words.split("|")


def test_a_quoted_phrase_is_not_cut():
    text = "China (Chinese: 中华人民共和国) is a large country in East Asia."
    assert split_words(text) == text.split() != dictionary_words(text)


@quick
@given(st.text(SPACED))
def test_spaced_scripts_are_split_on_whitespace(text):
    assert split_words(text) == dictionary_words(text) == text.split()
    assert is_word(text) == (len(text.split()) == 1)


@quick
@given(st.text(SPACED + "我喜欢咖啡食べましたはペンーแมวกินខ្ញុំ「」𠮷་"))
def test_splitting_loses_nothing_but_whitespace(text):
    for words in (split_words(text), dictionary_words(text)):
        assert all(words) and "".join(words) == "".join(text.split())
    assert is_word(text) == (len(split_words(text)) == 1)


def test_the_key_ignores_case_form_and_spacing_and_nothing_else():
    assert spelling_key(" CAFE\u0301\u00a0 Straße") == spelling_key("café strasse")
    assert spelling_key("我 喜欢 Python") == spelling_key("我喜欢python")
    assert spelling_key("ខ្ញុំ\u200bស្រឡាញ់") == spelling_key("ខ្ញុំស្រឡាញ់")
    different = ["café", "cafe", "café.", "sınır", "sinir", "a part", "apart"]
    assert len(set(map(spelling_key, different))) == len(different)


@pytest.mark.parametrize(
    ("texts", "expected"), [(WORDS, True), (SENTENCES, False)], ids=["words", "sentences"]
)
def test_a_set_knows_whether_it_is_of_words(texts, expected):
    builder = SetBuilder()
    builder.add_pairs("r", [(text, [text]) for text in texts.split()])
    assert builder.build().is_words == expected
