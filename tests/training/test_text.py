import itertools

import numpy as np
import pytest
from planted import NOUNS, VERBS
from transformers import AutoTokenizer, T5ForConditionalGeneration

from analogon.data.analogies import SetBuilder
from analogon.errors import AnalogonError
from analogon.models.trained_solver import new_solver
from analogon.models.trained_t5 import length_groups, load_t5, tokenize
from analogon.training.text import EndToEndTask, Seq2SeqTask


def uneven_set(longest=150):
    """Texts of such different lengths that a batch is run in several groups."""
    random, builder = np.random.default_rng(0), SetBuilder()
    for split in ("train", "validation"):
        texts = [" ".join(random.choice(NOUNS + VERBS, n)) for n in (2, 5, longest, 3, 4, 120)]
        builder.add_pairs(
            split, [(a, [b]) for a, b in zip(texts[::2], texts[1::2], strict=True)], split=split
        )
    return builder.build()


@pytest.fixture
def plain(tiny_t5):
    return T5ForConditionalGeneration.from_pretrained(tiny_t5), AutoTokenizer.from_pretrained(tiny_t5)


def assert_same_loss_and_gradients(task, model, losses):
    ours, theirs = task.loss(task.train), sum(losses)
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    ours.backward()
    theirs.backward()
    for mine, other in zip(task.t5.parameters(), model.parameters(), strict=True):
        assert (mine.grad - other.grad).norm() <= 1e-4 * (1 + other.grad.norm())


def test_the_seq2seq_loss_is_that_of_transformers_with_c_masked(tiny_t5, plain):
    (model, tokenizer), task = plain, Seq2SeqTask(*load_t5(tiny_t5), uneven_set())
    losses, targets = [], 0
    for a, b, c, d in np.array(task.texts)[task.train].tolist():
        source = tokenizer(f"{a}<extra_id_0> {b}", return_tensors="pt").input_ids
        written = tokenizer(f"{c}<extra_id_0> {d}", return_tensors="pt").input_ids
        labels = written.clone()
        labels[:, : len(c.split()) + 1] = -100
        loss = model(source, decoder_input_ids=model._shift_right(written), labels=labels).loss
        losses.append(loss * (len(d.split()) + 1))
        targets += len(d.split()) + 1
    assert task.targets(task.train) == targets
    assert_same_loss_and_gradients(task, model, losses)


def test_the_end_to_end_loss_is_that_of_transformers_given_one_vector(tiny_t5, plain):
    model, tokenizer = plain
    task = EndToEndTask(*load_t5(tiny_t5), new_solver("3cosadd", 32, 0), uneven_set(), 5)
    losses = []
    for texts in np.array(task.texts)[task.train].tolist():
        *premises, labels = (tokenizer(text, return_tensors="pt").input_ids for text in texts)
        a, b, c = (model.encoder(ids)[0].mean(1, keepdim=True) for ids in premises)
        losses.append(model(encoder_outputs=(b - a + c,), labels=labels).loss * labels.numel())
    assert_same_loss_and_gradients(task, model, losses)


def test_each_sentence_is_encoded_once_and_the_decoder_sees_one_vector(tiny_t5):
    task = EndToEndTask(*load_t5(tiny_t5), new_solver("abelian", 32, 1), uneven_set(), 5)
    read, seen = [], []
    task.t5.encoder.register_forward_hook(lambda _, __, output: read.append(len(output[0])))
    for block in task.t5.decoder.block:
        block.layer[1].EncDecAttention.v.register_forward_pre_hook(lambda _, x: seen.append(x[0].shape[1]))
    task.loss(task.train)
    assert len(read) > 1
    assert sum(read) == 6
    assert set(seen) == {1}


def test_length_groups_cost_no_more_than_any_other_cut():
    lengths = np.random.default_rng(0).integers(1, 200, 9).tolist()
    groups, ordered = length_groups(lengths, 60), sorted(lengths)

    def cost(groups):
        return sum(60 + len(group) * max(group) for group in groups)

    cuts = (cut for n in range(9) for cut in itertools.combinations(range(1, 9), n))
    assert sorted(itertools.chain(*groups)) == list(range(9))
    assert cost([[lengths[row] for row in group] for group in groups]) == min(
        cost(np.split(ordered, cut)) for cut in cuts
    )


def test_control_tokens_in_a_sentence_stay_text(plain):
    tokenizer = plain[1]
    [tokens] = tokenize(tokenizer, ["cats </s> eat <extra_id_0> today"])
    assert tokens.index(tokenizer.eos_token_id) == len(tokens) - 1
    assert tokenizer.convert_tokens_to_ids("<extra_id_0>") not in tokens


def test_a_text_past_the_limit_is_refused(tiny_t5):
    with pytest.raises(AnalogonError, match="601 tokens, and training takes at most 512"):
        Seq2SeqTask(*load_t5(tiny_t5), uneven_set(longest=600))


def test_a_model_that_is_no_t5_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(AnalogonError, match="needs a T5"):
        load_t5(tmp_path)
