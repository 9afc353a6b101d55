"""Measuring how parallel one encoder's offsets are."""

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from analogon.notes import note
from analogon.stages.pool import OfPool, likeness, nothing_known
from analogon.store.stage import Facts, Job
lazy from analogon.evaluation.retrieval.consistency import SHUFFLES, consistency_rows


class Pcs(OfPool):
    folder = "pcs"

    @property
    def slug(self) -> str:
        return self.items.slug

    def build(self, job: Job) -> Facts:
        pool = self.pool(job)
        rows = [{"split": pool.split} | row for row in consistency_rows(pool.analogies, pool.space)]
        if not (counted := rows[0]["n"]):
            raise nothing_known("pair", pool.lacking)
        if skipped := rows[0]["skipped"]:
            note(f"{skipped:,} of {skipped + counted:,} pairs are skipped: the encoder cannot read a term.")
        pq.write_table(pa.Table.from_pylist(rows), job.out / "rows.parquet")
        pairs = np.concatenate([relation.pairs for relation in pool.analogies.relations])
        like = likeness((pool.space.row[pairs] >= 0).all(axis=1), pool.digest, len(pool.names), pool.case)
        return {"like": like, "signature": {"split": pool.split, "case": pool.case, "shuffles": SHUFFLES}}
