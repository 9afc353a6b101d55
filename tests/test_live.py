import random

import numpy as np
import torch
import transformers
from conftest import NOUNS
from sentence_transformers import SentenceTransformer

import analogon
from analogon.live import AnalogyCallback, AnalogyEvaluator


def test_a_training_run_logs_what_a_sweep_over_its_checkpoints_gives(tmp_path, pair_folder, save_bert):
    tokenizer = transformers.AutoTokenizer.from_pretrained(save_bert(tmp_path / "bert"))
    texts = [tokenizer(f"the {noun} sees a {thing}") for noun, thing in NOUNS]
    (pair_folder / "finds.tsv").write_text("".join(f"{noun} found\ta {thing}\n" for noun, thing in NOUNS))

    def train(name, watched):
        transformers.set_seed(0)
        steps = {
            "max_steps": 4,
            "save_steps": 2,
            "eval_strategy": "steps",
            "eval_steps": 4,
            "logging_steps": 1,
        }
        steps |= {"metric_for_best_model": "analogy_layer1_mrr"} if watched else {}
        trainer = transformers.Trainer(
            transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / "bert"),
            transformers.TrainingArguments(tmp_path / name, learning_rate=0.05, use_cpu=True, **steps),
            transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5),
            texts,
            texts,
            tokenizer,
        )
        if watched:
            trainer.add_callback(AnalogyCallback(trainer, pair_folder, layer="all", candidates="premises"))
        trainer.train()
        return trainer

    trainer, unwatched = train("out", True), train("unwatched", False)
    logged = {each["step"]: each for each in trainer.state.log_history if "eval_analogy_layer1_mrr" in each}
    settings = {"layer": "all", "candidates": "premises", "split": "validation"}
    rows = analogon.retrieve(pair_folder, tmp_path / "out/checkpoint-*", **settings).to_pylist()[:4]
    assert list(logged) == [0, 2, 4] and [row["step"] for row in rows] == [2, 2, 4, 4]
    assert [logged[row["step"]][f"eval_analogy_layer{row['layer']}_mrr"] for row in rows] == [
        r["mrr"] for r in rows
    ]
    assert len({each["eval_analogy_layer1_mrr"] for each in logged.values()}) > 1
    assert trainer.state.best_metric == logged[4]["eval_analogy_layer1_mrr"]
    torch.testing.assert_close(trainer.model.state_dict(), unwatched.model.state_dict(), rtol=0, atol=0)
    assert sum("loss" in each for each in trainer.state.log_history) == 4


def test_the_evaluator_leaves_modes_hooks_and_random_state(tmp_path, pair_folder, save_bert):
    model = SentenceTransformer(str(save_bert(tmp_path / "bert"))).train()
    model[0].auto_model.embeddings.eval()

    @model[0].auto_model.register_forward_hook
    def draws(*_):
        torch.rand(1), random.random(), np.random.rand()

    evaluator = AnalogyEvaluator(pair_folder, layer=1, candidates="premises")

    def state():
        parts = [(part.training, len(part._forward_pre_hooks)) for part in model.modules()]
        return parts, torch.get_rng_state().tolist(), random.getstate(), str(np.random.get_state())

    before, scores = state(), evaluator(model)
    assert state() == before
    stored = analogon.retrieve(pair_folder, tmp_path / "bert", candidates="premises", split="validation")
    assert scores == {f"analogy_{name}": stored[name][0].as_py() for name in ("top1", "top5", "mrr")}
    assert evaluator.primary_metric == "analogy_top1"
