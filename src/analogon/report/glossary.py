"""The report's terms in plain words. A name that is not listed is left unexplained."""

from collections.abc import Iterable

from analogon.encoders.ngrams import NGRAMS
from analogon.evaluation.metrics import Metric
from analogon.report.boards import Entry
from analogon.report.results import Reported
from analogon.solvers.registry import SOLVERS

TASKS = {
    "retrieval": "An encoder turns each text into a vector, and a solver picks d among candidates by their vectors.",
    "pcs": "The offset of a pair is the vector of b less that of a. Analogies need a relation's offsets to be alike.",
    "generation": "A language model is given a, b and c, and writes d. Each relation counts equally in a score.",
    "choice": "Each question has a pair (a, b) and some choices (c, d), of which one is related in the same way.",
}
CANDIDATES = {
    "neither": "The premises a, b and c are removed, and there are no distractors: the usual and easiest setting.",
    "distractors": "The premises a, b and c are removed, and near misses of every text are added.",
    "premises": "The premises a, b and c may be chosen as the answer.",
    "both": "The premises a, b and c may be chosen, and near misses are added: the hardest setting.",
}
# By a metric's name, or by its task's and its own where tasks differ.
METRICS = {
    "top1": "The share of analogies in which d ranks first. A tie is a miss.",
    "accuracy": "The share of questions in which the right choice scores best. A tie is a miss.",
    "chance": "The accuracy of a random guess.",
    "choice.mrr": "Mean reciprocal rank: 1 where the right choice is first, 1/2 where it is second, and so on.",
    "choice.tied": "The share in which the right choice had the best score, but so had another.",
    "top5": "The share in which d is among the first five.",
    "mrr": "Mean reciprocal rank: 1 where d ranks first, 1/2 where it is second, and so on.",
    "ceiling": "The share of analogies that can be answered at all.",
    "retrieval.ceiling": "The share of analogies whose answer is among the candidates.",
    "generation.ceiling": "The share of answers that the model's tokenizer can write.",
    "coverage": "The share of analogies in which the encoder knows every word. "
    "A system that skipped other analogies than these did has a leaderboard of its own.",
    "tied": "The share in which d had the best score, but so had another candidate.",
    "pcs": "Pairing consistency score: how well a relation's offsets can be told from those of shuffled pairs. "
    "0.5 is chance, and 1 is perfect.",
    "ocs": "Offset concentration score: the mean cosine between a relation's offsets.",
    "nearest_is_b": "The share of pairs in which no other text is as close to a as b is.",
    "match": "The share of answers that are d, apart from case, quotes, Markdown, final punctuation, and any "
    "reasoning or closing remarks.",
    "wrong_pair": "The same system's score when a and b come from another relation: what it gets without the analogy.",
    "blind_ceiling": "The best score that any system could get from c alone. A score above it needs a and b.",
    "truncated": "The share of replies that reached the length limit. They earn nothing unless they had answered.",
    "refused": "The share of questions that the model declined.",
    "exact_match": "The share of answers that are d, to the letter.",
    "edit_f1": "How well the words that an answer adds to c and drops from it agree with those that d does, "
    "from 0 to 1. Copying c scores 0.",
    "wer": "Word error rate: the words to change to reach d, over the words of d. Lower is better, and it can pass 1.",
    "meteor": "The words that an answer shares with d, with credit for stems, synonyms and order, from 0 to 1.",
    "bleu": "The runs of up to four words that an answer shares with d, from 0 to 1.",
    "copy_c": "The share of answers that just repeat c.",
    "no_separator": "The share of replies that lack the mark after which the prompt asks for the answer. "
    "All of such a reply is taken as its answer.",
}
METHODS = {
    "3cosadd": "Adds the offset b − a to c, and takes the nearest candidate.",
    "3cosmul": "Multiplies a candidate's similarities to b and to c, and divides by its similarity to a.",
    "pairdistance": "Takes the candidate that lies from c in the direction in which b lies from a.",
    "3cosavg": "Adds the mean offset of the relation's other pairs to c, and takes the nearest candidate.",
    "lrcos": "Learns from the relation's other pairs what a b looks like, and takes such a candidate near c.",
    "nearest-c": "The baseline: it ignores a and b, and takes the candidate nearest to c.",
    "adaptive": "As 3cosadd, with a weight for each dimension that is fitted on all the relation's pairs.",
    "adaptive-heldout": "As 3cosadd, with a weight for each dimension that is fitted on the relation's other pairs.",
    "calibrated": "Evens out the vectors, then weighs a candidate's direction from c against its closeness to c.",
    "reranked": "Scores the best candidates of calibrated again, by their words and, with a reader, their fluency.",
    "same-edit": "Takes the candidate near c that changes c most as b changes a, in meaning, spelling and extent.",
    "same-edit-avg": "As same-edit, with the mean edit of the relation's other pairs in place of that from a to b.",
    "feedforward": "A network that was trained to predict the vector of d from those of a, b and c.",
    "abelian": "Adds b − a to c in a space that an invertible network was trained to map the vectors into.",
    "relation": "Takes the choice most like (a, b) in spelling and in a language model's states for each pair.",
    NGRAMS: "The baseline that uses no model: a text's vector counts its runs of two to four characters.",
    "copy-a": "Answers with a.",
    "copy-b": "Answers with b.",
    "copy-c": "The baseline: it ignores a and b, and answers with c.",
}
SETS = {"grid": "model-written", "starter": "model-written"}  # by the names that their signatures give


def origin(entries: Iterable[Entry]) -> str:
    """Who wrote their set, where a reader must know."""
    return next(
        (SETS.get(entry.cell.signature.get("data", "").partition("@")[0], "") for entry in entries), ""
    )


def meaning(task: type[Reported], metric: str) -> str:
    return METRICS.get(f"{task.name}.{metric}") or METRICS.get(metric, "")


def method(name: str) -> str:
    """A solver that is not listed has the docstring of its kind."""
    return METHODS.get(name) or next((kind.__doc__ or "" for kind in SOLVERS.kinds if name in kind.names), "")


def terms(task: type[Reported], metrics: Iterable[Metric], entries: Iterable[Entry]) -> dict[str, str]:
    """Those of a table: its columns, and then its methods under the names that the config gives them."""
    found = {metric.heading: meaning(task, metric.name) for metric in metrics}
    methods: dict[str, dict[str, None]] = {}
    for entry in entries:
        own = entry.method or entry.cell.signature.get("method") or entry.cell.signature.get("model", "")
        methods.setdefault(own, {})[entry.cell.labels.get("solver") or entry.model] = None
        if entry.has_no_model:
            methods.setdefault(NGRAMS, {})[entry.model] = None
    found |= {
        ", ".join([*names][:6]) + ", …" * (len(names) > 6): method(own) for own, names in methods.items()
    }
    return {term: text for term, text in found.items() if text}
