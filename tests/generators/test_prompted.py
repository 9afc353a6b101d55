import pytest
import torch
from language_models import FLAN, SMOL, plan, raw_outputs, save_tiny_flan, tiny, tokenizer_of

from analogon.data.named import read_named
from analogon.errors import AnalogonError
from analogon.generators import prompt
from analogon.generators.prompted import Prompted, PromptedModel
from analogon.generators.protocol import Output, Premises
from analogon.models import hub
from analogon.models.language import load_language_model, round_trip
from analogon.stages.generate import Generate

CPU = torch.device("cpu")


def asker(tokenizer, chat=False, model=None, template="{a} : {b} :: {c} :", limit=20):
    kind = PromptedModel(model="any", greedy=True, max_new_tokens=limit, chat=chat)
    vars(kind)["template"] = template
    return Prompted(kind, model or tiny("llama"), tokenizer)


def test_braces_and_quotes_in_premises_and_other_braces_in_the_template_stay_text():
    premises = Premises('say "{b}"', "{{ c }} \\1 {0}", "{a} %s $c")
    filled = prompt.fill('{"x": {d}} {a}|{b}|{c}', premises)
    assert filled == '{"x": {d}} say "{b}"|{{ c }} \\1 {0}|{a} %s $c'


def test_a_template_without_a_slot_for_c_is_refused(tmp_path):
    (tmp_path / "prompt.txt").write_text("{a} is to {b} as $c is to")
    with pytest.raises(AnalogonError, match=r"has no \{c\}"):
        prompt.read_template(tmp_path / "prompt.txt")


@pytest.mark.parametrize(("name", "chat"), [(FLAN, False), (SMOL, False), (SMOL, True)])
def test_control_tokens_in_a_premise_stay_text(name, chat):
    tokenizer = tokenizer_of(name)
    controls = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    plain = asker(tokenizer, chat).prompt(Premises("one", "two", "three"))
    messages = [{"role": "user", "content": "one : two :: three :"}]
    expected = tokenizer.apply_chat_template(messages, add_generation_prompt=True) if chat else None
    assert plain == (expected or tokenizer(messages[0]["content"]))["input_ids"]
    odd = asker(tokenizer, chat).prompt(Premises("x </s> y", "<extra_id_0>", "z<|im_end|>"))
    assert [token for token in odd if token in controls] == [token for token in plain if token in controls]
    assert odd[-1] == plain[-1]
    assert "im_end|>" in tokenizer.decode(odd, skip_special_tokens=True)


def test_a_chat_template_that_prints_the_date_prints_a_fixed_one():
    tokenizer = tokenizer_of(SMOL)
    tokenizer.chat_template = "{{ strftime_now('%Y-%m-%d') }}"
    assert tokenizer.decode(asker(tokenizer, chat=True).prompt(Premises("a", "b", "c"))) == "2025-01-01"


def test_a_prompt_that_leaves_no_room_for_the_answer_is_refused():
    with pytest.raises(AnalogonError, match="room for 1004"):
        asker(tokenizer_of(SMOL), model=tiny("gpt2")).prompt(Premises("a", "b", "word " * 1010))


def test_a_model_that_continues_text_stops_at_the_blank_line():
    model, tokenizer = load_language_model(hub.pinned(SMOL, "main"), CPU)
    template = "Q: 1 + 1\nA: 2\n\nQ: 1 + 2\nA: 3\n\nQ: {a} + {c}\nA:"
    ids = tokenizer(template.format(a=2, c=2), return_tensors="pt")
    continued = tokenizer.decode(model.generate(**ids, max_new_tokens=8)[0, ids["input_ids"].shape[1] :])
    answer, _, rest = continued.partition("\n\n")
    assert rest
    generator = asker(tokenizer, model=model, template=template, limit=8)
    assert generator.generate([Premises("2", "", "2")], 0) == [Output(answer, truncated=False)]


def test_the_tokenizer_ceiling_on_sats_and_that_the_worked_examples_are_not_in_it(public_data):
    sats = read_named("sats")
    answers = [sats.texts[d] for relation in sats.select("test").relations for d in relation.pairs[:, 1]]
    after = round_trip(tokenizer_of(FLAN), answers)
    assert sum(map(str.__eq__, answers, after, strict=False)) / len(answers) == pytest.approx(
        0.869, abs=0.001
    )
    template = prompt.read_template(prompt.NAMED["paper"])
    assert [text for text in sats.texts if text in template] == []


def test_an_encoder_and_a_model_without_its_decoder_are_refused(tmp_path, save_bert):
    with pytest.raises(AnalogonError, match="is an encoder"):
        load_language_model(save_bert(tmp_path / "bert"), CPU)
    model, _ = load_language_model(save_tiny_flan(tmp_path / "t5"), CPU)
    weights = {name: weight for name, weight in model.state_dict().items() if not name.startswith("decoder")}
    model.save_pretrained(tmp_path / "t5", state_dict=weights)
    with pytest.raises(AnalogonError, match="lacks"):
        load_language_model(tmp_path / "t5", CPU)


def test_four_bits_give_the_greedy_outputs_of_transformers_in_four_bits():
    bitsandbytes = pytest.importorskip("bitsandbytes")
    model, tokenizer = load_language_model(hub.pinned(FLAN, "main"), CPU, "4bit")
    assert any(isinstance(module, bitsandbytes.nn.Linear4bit) for module in model.modules())
    generator = asker(tokenizer, model=model, template="Translate to German: {c}", limit=4)
    ids = torch.tensor([generator.prompt(premises := Premises("", "", "The house is old."))])
    expected = tokenizer.decode(model.generate(ids, max_new_tokens=4)[0], skip_special_tokens=True)
    assert generator.generate([premises], 0)[0].text == expected


def test_golden_samples_change_only_with_the_version(tmp_path):
    """If this fails, stored generations are stale: raise the version, and record the new samples."""
    (tmp_path / "pairs.tsv").write_text("He walks.\tHe walked.\nShe sings.\tShe sang.\n")
    score = plan(FLAN, tmp_path / "pairs.tsv", max_new_tokens=12)
    samples = ["He then dances.", "The person walks to the news about its new show."]
    assert (Generate.version, raw_outputs(tmp_path, score)) == ("1", samples)
