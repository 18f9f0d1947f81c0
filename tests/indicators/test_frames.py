"""Columns as users really hold them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from adaptive import InputError, bias_indices, fay_herriot, r_indicator

RNG = np.random.default_rng(3)
DATA = pd.DataFrame({"x": RNG.integers(0, 2000, 900), "g": RNG.choice(list("abc"), 900), "v": 1.0})
DATA["r"] = RNG.random(900) < 0.2 + DATA.x / 3500
DATA["y"] = (DATA.x / 500 + (DATA.g == "a") + 1.5 * RNG.normal(size=900)).where(DATA.r)


def results(data):
    bias, areas = bias_indices(data, "y", ["x", "g"]), fay_herriot(data, "y", "v", ["x", "g"]).areas
    return [bias.rho, bias.pabu, r_indicator(data, "r", ["x", "g"]).value, *areas.iloc[0, :2]]


@pytest.mark.parametrize(
    "data",
    [
        DATA.astype(object),
        DATA.convert_dtypes(),
        DATA.convert_dtypes(dtype_backend="pyarrow"),
        DATA.assign(x=DATA.x.map(Decimal), g=pd.Categorical(DATA.g, list("zcba"))),
        DATA.assign(x=pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(DATA.x, "D")),
        DATA.assign(x=pd.to_timedelta(DATA.x, "h")),
        DATA.set_axis([7] * 900),
    ],
)
def test_the_dtypes_and_the_index_change_nothing(data):
    assert results(data) == pytest.approx(results(DATA), rel=1e-6)


def test_every_level_of_a_long_category_is_fitted():
    data = DATA.assign(g=(DATA.index % 150).astype(str), y=DATA.x * 1.0)
    between = data.groupby("g").y.transform("mean").var() / data.y.var()
    assert bias_indices(data, "y", ["g"]).rho == pytest.approx(between**0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": DATA.x.astype(str)}, "numbers as text"),
        ({"x": DATA.x.astype(float).mask(DATA.index == 4, np.inf)}, "row 4: found inf"),
        ({"y": pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.y, "D")}, "need a number"),
    ],
)
def test_a_column_that_would_be_misread_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        bias_indices(DATA.assign(**change), "y", ["x", "g"])
