"""The public analogy sets: where each is pinned, and what its files are."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HOST = "https://raw.githubusercontent.com"

_USHIO = "asahi417/analogy-language-model/d2f223e8249dff60cada3ca59ce8d9af97f79aa2/data"

# repository, commit and folder
OF_CHOICES = frozendict(
    {name: f"{_USHIO}/{name.removesuffix('-mc')}" for name in ("u2", "u4", "google-mc", "bats-mc")}
)
ADDRESSES = frozendict(
    sats="rali-udem/sats-sentence-analogy/4232426741df58a745467f788b6f8b051db39b6a/data/sats",
    google="tmikolov/word2vec/20c129af10659f7c50e86e3be406df663beff438",
    bats="bootphon/measuring-regularities-in-word-embeddings/869f33a0e6aa7161e10d921bd774a54d28faab08"
    "/BATS_3.0",
    msr="zhezhaoa/ngram2vec/e57c623a5dfe5df4ea0be3f04ad52045aaa6360f/testsets/analogy",
    costra="barancik/costra/5185b486f55e7c06fa0386894cb11629590965ca/costra/data",
    **OF_CHOICES,
)


@dataclass(frozen=True)
class PublicFile:
    set: str
    file: str
    relation: str  # with the category, from Table 1 of the SATS paper; empty for the other sets
    category: str
    split: str
    sha256: str


@cache
def public_files(name: str) -> tuple[PublicFile, ...]:
    with Path(__file__).with_name("public.tsv").open(encoding="utf-8", newline="") as listing:
        rows = csv.DictReader(listing, delimiter="\t")
        return tuple(PublicFile(**row) for row in rows if row["set"] == name)
