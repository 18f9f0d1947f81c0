"""Speed of the small-area models on simulated areas, beside a plain dense fit."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from timing import least_cpu

from adaptive import fay_herriot

COVARIATES = ["x1", "x2", "x3", "x4"]


def simulated(count, blank):
    rng = np.random.default_rng(0)
    x, variance = rng.normal(size=(count, 4)), rng.uniform(1, 100, count)
    y = 20 + x @ [2, 1, -1, 0.5] + 2 * rng.normal(size=count) + np.sqrt(variance) * rng.normal(size=count)
    table = pd.DataFrame(x, columns=COVARIATES).assign(y=np.where(rng.random(count) < blank, np.nan, y), v=variance)
    return table.assign(id=table.index, county=table.index % 1000, size=rng.integers(50, 500, count))


def dense_fit(table):
    """REML by Fisher scoring and the Prasad-Rao error, with the textbook's areas x areas matrices."""
    x, y, known = (
        np.column_stack([np.ones(len(table)), table[COVARIATES]]),
        table["y"].to_numpy(),
        table["v"].to_numpy(),
    )
    component, step = np.median(known), np.inf
    while abs(step) > 1e-6 * component:
        inverse = np.diag(1 / (component + known))
        weighted = inverse @ x
        covariance = np.linalg.inv(x.T @ weighted)
        projection = inverse - weighted @ covariance @ weighted.T
        # The trace of P P is taken without the product, which would cost far more.
        step = (((projection @ y) ** 2).sum() - np.trace(projection)) / (projection**2).sum()
        component += step
    precision = 1 / (component + known)
    shrinkage = known * precision
    estimate = y - shrinkage * (y - x @ covariance @ weighted.T @ y)
    rest = np.diag(x @ covariance @ x.T) + 4 * precision / (precision @ precision)
    return estimate, np.sqrt(known * (1 - shrinkage) + shrinkage**2 * rest)


def command(table, *options):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "blocks.csv"), index=False)
        model = ["--area", "id", "--direct", "y", "--variance", "v", *(f"--covariate={name}" for name in COVARIATES)]
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("adaptive"), "areas", path, *model, *options],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime
    return f"{perf_counter() - began:.1f} s ({processor:.1f} s of CPU), {used.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    # A child's peak memory starts from its parent's, so the commands run before the dense fit.
    print("adaptive areas, 3,000 areas:", command(simulated(3000, 0)))
    print(
        "adaptive areas, 100,000 blocks in 1,000 parents, 1,000 draws:",
        command(simulated(100_000, 0.3), "--parent=county", "--size=size"),
    )
    areas = simulated(3000, 0)
    model = {"direct": "y", "variance": "v", "covariates": COVARIATES}
    fit, ours = least_cpu(lambda: fay_herriot(areas, **model), 5)
    dense, theirs = least_cpu(lambda: dense_fit(areas), 2)
    np.testing.assert_allclose(fit.areas[["estimate", "se"]].T, dense, rtol=1e-5)
    print(
        f"Fay-Herriot by REML with errors, 3,000 areas: {ours:.4f} s; dense {theirs:.2f} s; {theirs / ours:.0f} times"
    )
    print(f"The same by hierarchical Bayes: {least_cpu(lambda: fay_herriot(areas, method='hb', **model), 3)[1]:.3f} s")
