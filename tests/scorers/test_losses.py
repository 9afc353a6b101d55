import pytest
import torch
import transformers
from language_models import FLAN, tiny

from analogon.data.named_choices import read_named_choices
from analogon.errors import AnalogonError
from analogon.kinds import Place
from analogon.models import hub
from analogon.scorers import losses
from analogon.scorers.perplexity import Perplexity
from analogon.scorers.protocol import Asked

WORDS = [
    "[PAD]",
    "[SEP]",
    "[CLS]",
    "[UNK]",
    "[MASK]",
    *["is", "to", "what", "i", "saw", "a", "cat", "was", "here", "dog", "ball", "bone", "big"],
]
QUESTIONS = [
    Asked("cat", "ball", (("dog", "bone"), ("dog", "ball"), ("a big dog", "cat"))),
    Asked("cat", "ball", (("dog", "bone"), ("bone", "a dog"))),
    Asked("big cat", "a ball", (("dog", "zebra"), ("dog", "yak"))),
]


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.BertTokenizer(vocab={word: number for number, word in enumerate(WORDS)})


def tiny_masked(name, **more):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = getattr(transformers, f"{name}Config")(vocab_size=len(WORDS), pad_token_id=0, **sizes, **more)
    config.initializer_range = 0.5
    torch.manual_seed(0)
    return transformers.AutoModelForMaskedLM.from_config(config).eval()


def assert_equal_to(expected, make):
    """The plain way comes first, since a scorer repacks its model."""
    with torch.inference_mode():
        wanted = [[expected(a, b, c, d).exp().item() for c, d in choices] for a, b, choices in QUESTIONS]
    raws = make().score(QUESTIONS, 0)
    for raw, own in zip(raws, wanted, strict=True):
        assert raw["scores"] == pytest.approx(own, rel=1e-4)
    assert [raw["unknown"] for raw in raws] == [False, False, True]
    assert raws[2]["scores"][0] == raws[2]["scores"][1]


@pytest.mark.parametrize("kind", ["gpt2", "llama", "sliding", "mamba", "lfm2", "bloom", "mpt", "opt"])
def test_a_causal_perplexity_is_the_models_own_loss(kind, tokenizer):
    model = tiny(kind, len(WORDS))

    def expected(a, b, c, d):
        ids = torch.tensor([tokenizer.encode(f"{a} is to {b} what {c} is to {d}")])
        return model(ids, labels=ids, use_cache=False).loss

    assert_equal_to(expected, lambda: losses.Causal(model, tokenizer))


@pytest.mark.parametrize(("name", "more"), [("Bert", {}), ("Roberta", {}), ("DebertaV2", {"legacy": False})])
def test_a_masked_perplexity_masks_each_token_in_turn(name, more, tokenizer):
    model = tiny_masked(name, **more)

    def expected(a, b, c, d):
        ids, each = torch.tensor([tokenizer.encode(f"{a} is to {b} what {c} is to {d}")]), []
        for at in range(1, ids.shape[1] - 1):
            masked = ids.clone()
            masked[0, at] = tokenizer.mask_token_id
            each.append(-model(masked).logits[0, at].log_softmax(0)[ids[0, at]])
        return torch.stack(each).mean()

    assert_equal_to(expected, lambda: losses.Masked(model, tokenizer))


@pytest.mark.parametrize("kind", ["flan", "bart", "switch"])
def test_an_encoder_decoders_perplexity_is_its_own_loss(kind, tokenizer):
    known = transformers.BertTokenizer(
        vocab={w: n for n, w in enumerate([*WORDS, "generate", "analogy", ":"])}
    )
    model = tiny(kind, len(known))

    def expected(a, b, c, d):
        ids, labels = (
            torch.tensor([known.encode(t)]) for t in (f"generate analogy: {a} is to {b}", f"{c} is to {d}")
        )
        return model(input_ids=ids, labels=labels).loss

    assert_equal_to(expected, lambda: losses.EncoderDecoder(model, known))


def test_a_text_is_never_cut_and_never_read_as_a_control_token(tokenizer):
    scorer = losses.Masked(tiny_masked("Bert", max_position_embeddings=16), tokenizer)
    assert tokenizer.mask_token_id not in scorer.line("a [MASK] cat")
    with pytest.raises(AnalogonError, match="has 17 tokens, and the model reads 16"):
        scorer.score([Asked("a big big cat", "a big ball", (("dog", "a bone"),))], 0)


def test_an_encoder_without_its_head_has_no_perplexity(save_bert, tmp_path):
    with pytest.raises(AnalogonError, match="Name it with --encoder"):
        Perplexity(model="m").load(Place(save_bert(tmp_path / "bert")))


@pytest.mark.parametrize(
    ("model", "published"),
    [("openai-community/gpt2", 200.45), ("FacebookAI/roberta-base", 21.384), (FLAN, 125.57)],
)
def test_the_first_choice_of_u2_has_its_published_perplexity(model, published, public_data):
    chosen = read_named_choices("u2").select("test")
    first = next(question for question in chosen.questions if question.line == 1)
    a, b, c, d = (chosen.texts[text] for text in (*first.stem, *first.choices[0]))
    scorer = Perplexity(model=model).load(Place(hub.pinned(model, "main")))
    assert scorer.score([Asked(a, b, ((c, d),))], 0)[0]["scores"] == [pytest.approx(published, rel=5e-5)]
