from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from analogon.solvers.bags import bags_of, best_gain, in_common


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=6), min_size=2, max_size=8))
def test_comparisons_are_those_of_multisets(texts):
    bags, counts, rows = bags_of(texts), list(map(Counter, texts)), np.arange(len(texts))
    shared = np.array([[(left & right).total() for right in counts] for left in counts])
    assert (in_common(bags, rows, bags, np.tile(rows, (len(rows), 1))) == shared).all()

    sizes, values = shared.diagonal(), np.sin(rows, dtype=np.float32)
    near = (sizes[:, None] + sizes - 2 * shared <= 2) & (shared > 0) & (rows != 1)
    expected = ((values - values[:, None]) * near).max(axis=1)
    assert (best_gain(bags, values, rows[None], np.where(rows == 1, -1, rows)[None], 2)[0] == expected).all()
