import pytest
import torch
from language_models import FLAN, plan, raw_outputs, save_tiny_flan

from analogon.data.named import read_named
from analogon.data.sample import sample, spell_out
from analogon.errors import AnalogonError
from analogon.generators.decoding import Decoder
from analogon.models import hub, language, sharding

TEMPLATE = "Answer in a word or two. What is this about? {c}"
SIZE, LIMIT = 5, 6


@pytest.fixture(scope="module")
def plain_outputs():
    """Real weights, because only they have an output layer that a loader can wrongly tie to the embeddings."""
    model, tokenizer = language.load_language_model(hub.pinned(FLAN, "main"), torch.device("cpu"))
    starter = read_named("starter")
    prompts = [TEMPLATE.format(c=analogy.c) for analogy in spell_out(starter, sample(starter, SIZE, 0))]
    written = model.generate(**tokenizer(prompts, padding=True, return_tensors="pt"), max_new_tokens=LIMIT)
    assert len(set(written.count_nonzero(dim=1).tolist())) > 1, "rows must finish at different times"
    return tokenizer.batch_decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def placed(tmp_path, **settings):
    (tmp_path / "prompt.txt").write_text(TEMPLATE)
    options = {"prompt": str(tmp_path / "prompt.txt"), "greedy": True, "max_new_tokens": LIMIT}
    return raw_outputs(tmp_path, plan(FLAN, sample=SIZE, **options, **settings))


def test_a_device_map_with_offload_gives_the_plain_models_outputs(tmp_path, plain_outputs, monkeypatch):
    places, start = set(), Decoder.__init__
    monkeypatch.setattr(
        Decoder,
        "__init__",
        lambda self, m, *rest: places.update(m.hf_device_map.values()) or start(self, m, *rest),
    )
    assert placed(tmp_path, placement="device_map", max_memory={"cpu": "150MB"}) == plain_outputs
    assert places == {"cpu", "disk"}


def test_two_deepspeed_ranks_give_the_plain_models_outputs(tmp_path, plain_outputs):
    """In batches of four, the fifth analogy leaves one rank with nothing to do."""
    pytest.importorskip("deepspeed")
    assert placed(tmp_path, placement="deepspeed", gpus=2, batch_size=4) == plain_outputs


def test_more_gpus_than_the_job_has_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(AnalogonError, match="'gpus' is 2, but this job sees 1"):
        sharding.device_map(torch.device("cuda"), 2, {}, tmp_path)


def test_a_model_too_large_for_its_gpu_names_the_settings(tmp_path, monkeypatch):
    def too_large(*arguments, **options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(language.AutoModelForSeq2SeqLM, "from_pretrained", too_large)
    with pytest.raises(AnalogonError, match=r"'placement' .* 'precision'"):
        raw_outputs(tmp_path, plan(save_tiny_flan(tmp_path / "t5"), sample=1))
