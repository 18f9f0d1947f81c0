"""The quick ways of matching keys give what the plain ones do."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from adaptive.intake import keys
from adaptive.intake.table import TextColumn

# Few values repeat often, and many seldom.
columns = st.sampled_from([3, 30, 3000]).flatmap(lambda top: st.lists(st.integers(0, top), max_size=80))
columns = columns.map(lambda values: np.array(values, np.uint64) * np.uint64(2**52 + 1))


@given(columns, columns)
def test_rows_are_matched_between_two_columns(one, other):
    lacking = [
        [value not in set(there.tolist()) for value in here.tolist()] for here, there in [(one, other), (other, one)]
    ]
    assert [found.tolist() for found in keys.unmatched(one, other)] == lacking
    assert (~keys.among(one, other)).tolist() == lacking[0]


@given(columns)
def test_rows_that_share_a_key_are_found_summed_and_ordered(key):
    values = np.random.default_rng(0).integers(-2, 3, len(key))
    by_key = pd.Series(values).groupby(key)
    assert keys.shared(key).tolist() == pd.Index(key).duplicated(keep=False).tolist()
    assert keys.duplicated(key).tolist() == pd.Index(key).duplicated().tolist()
    assert keys.summed_by(key, values).tolist() == by_key.transform("sum").tolist()
    assert keys.largest_by(key, values).tolist() == by_key.transform("max").tolist()
    assert keys.sorted_by(key, values).tolist() == np.lexsort((values, key)).tolist()


def test_hashes_are_those_that_stores_hold():
    # The first output of SplitMix64 from the seed 0, as in Vigna's reference code.
    assert keys.combined([np.zeros(1, np.uint64)]).tolist() == [0xE220A8397B1DCDAF]
    ids = [str(number) for number in range(25_000)]
    hashes = TextColumn.of_levels(np.arange(len(ids)), ids).hashes
    assert np.array_equal(hashes, pd.util.hash_array(np.array(ids, object)))
