"""Small-area estimates against known truths.

python benchmarks/areas_accuracy.py [SCHOOLS.csv.gz] [--scores MATHSCORE.csv] [--only STUDY]

The file is a census of schools with the columns score, county, meals, learners, level and mobility (California's of
2000 is `apipop` in R's survey package). Without it that study is skipped; the other truths are simulated.
The scores, with the columns school and mathscore, are fitted by Gibbs sampling and by PyMC.
"""

import argparse

import numpy as np
import pandas as pd

from adaptive import areas


def covered(table, truth, prefix=""):
    return ((table[f"{prefix}lower"] <= truth) & (truth <= table[f"{prefix}upper"])).to_numpy()


def schools(rng, path):
    population = pd.read_csv(path)
    truth = population.groupby("county")["score"].mean()
    model = {"outcome": "score", "area": "county", "covariates": ["meals", "learners", "level", "mobility"]}
    means = pd.get_dummies(population[model["covariates"]], drop_first=True).groupby(population["county"]).mean()
    area_model = {"direct": "estimate", "variance": "variance", "sample_size": "n", "covariates": list(means)}
    rows = []
    for _ in range(200):
        sample = population.sample(600, random_state=rng)
        direct = areas.direct_estimates(sample, outcome="score", area="county")
        known = means.join(direct[["estimate", "variance", "n"]])
        for method, fit in {
            "unit-level hb": areas.nested_error(sample, population=population, **model),
            "unit-level reml": areas.nested_error(sample, population=population, method="reml", **model),
            "Fay-Herriot hb": areas.fay_herriot(known, method="hb", **area_model),
        }.items():
            table = fit.areas
            errors = {name: (table[name] - truth) ** 2 for name in ("estimate", "direct")}
            rows.append(pd.DataFrame(errors).assign(method=method, sampled=known["n"] > 0, held=covered(table, truth)))
    for method, found in pd.concat(rows).groupby("method"):
        seen, unseen = found[found["sampled"]], found[~found["sampled"]]
        print(
            f"schools, {method}: squared error {seen['estimate'].mean() / seen['direct'].mean():.3f} of direct; "
            f"coverage {seen['held'].mean():.3f} in sampled counties, {unseen['held'].mean():.3f} in the others"
        )


def against_pymc(path):
    import pymc as pm

    scores = pd.read_csv(path)
    priors = {"mu_prior": (50, 25), "sigma_prior": (1, 100), "tau_prior": (1, 100)}
    ours = areas.normal_hierarchy(scores, outcome="mathscore", area="school", **priors).parameters
    school, names = pd.factorize(scores["school"])
    with pm.Model():
        mu = pm.Normal("mu", 50, 5)
        sigma, tau = (pm.Deterministic(name, pm.InverseGamma(f"{name}2", 0.5, 50) ** 0.5) for name in ("sigma", "tau"))
        pm.Normal("y", pm.Normal("theta", mu, tau, shape=len(names))[school], sigma, observed=scores["mathscore"])
        drawn = pm.sample(2000, chains=2, cores=1, random_seed=1, progressbar=False)["posterior"]
    for name, row in ours.iterrows():
        theirs = drawn[name].to_numpy().mean()
        print(f"{name}: Gibbs {row['estimate']:.3f} (Monte Carlo error {row['mcse']:.3f}), PyMC {theirs:.3f}")


def change(rng):
    for persistence, step, correlation in ((0.9, 0.45, 0.0), (0.5, 0.85, 0.0), (1.0, 0.1, 0.0), (0.9, 0.45, 0.8)):
        rows = []
        for _ in range(25):
            count = 80
            x, size, se = rng.normal(size=count), rng.integers(200, 2000, count), rng.uniform(0.6, 2, count)
            effect, error, beta, periods = rng.normal(size=count), rng.normal(size=count), np.array([20.0, 2.0]), []
            for period in range(4):
                truth = beta[0] + beta[1] * x + effect
                direct = np.where(rng.random(count) < 0.1, np.nan, truth + se * error)
                columns = {"id": range(count), "region": np.arange(count) % 4, "x": x, "size": size, "v": se**2}
                periods.append(pd.DataFrame(columns | {"period": period, "truth": truth, "y": direct}))
                beta = beta + rng.normal(0, [0.5, 0.1])
                effect = persistence * effect + step * rng.normal(size=count)
                error = correlation * error + np.sqrt(1 - correlation**2) * rng.normal(size=count)
            results = areas.areas_over_time(
                pd.concat(periods), period="period", block="id", direct="y", variance="v", covariates=["x"],
                size="size", parent="region", error_correlation=correlation, draws=1000,
            )  # fmt: skip
            for before, now, result in zip(periods, periods[1:], list(results.values())[1:], strict=False):
                moved, table = now["truth"] - before["truth"], result.blocks
                regional = (moved * size).groupby(now["region"]).sum() / now.groupby("region")["size"].sum()
                raw = now["y"] - before["y"] - moved
                rows.append(
                    [
                        covered(table, now["truth"]).mean(),
                        covered(table, moved, "change_").mean(),
                        covered(result.parents, regional, "change_").mean(),
                        ((table["change"] - moved)[raw.notna()] ** 2).mean() / (raw**2).mean(),
                    ]
                )
        level, moves, regions, error = np.mean(rows, axis=0)
        print(
            f"over time, persistence {persistence}, error correlation {correlation}: coverage of levels {level:.3f}, "
            f"of change {moves:.3f}, of regions' change {regions:.3f}; squared error of change {error:.2f} of direct"
        )


def rare_traits(rng):
    for share in (0.005, 0.02, 0.1):
        found = []
        for count in (10, 30, 100, 300):
            area = np.repeat(np.arange(2000), count)
            sample = pd.DataFrame({"area": area, "y": rng.random(len(area)) < share})
            sample["w"] = rng.lognormal(0, 0.5, len(area))
            table = areas.direct_estimates(sample, outcome="y", area="area", weight="w")
            wald = (table["estimate"] - share).abs() <= 1.96 * table["se"]
            found.append(f"n={count}: {covered(table, share).mean():.3f} ({wald.mean():.2f})")
        print(f"pseudo-Bayes (Wald) coverage of a share of {share}: " + ", ".join(found))


def totals(rng):
    rows = []
    for _ in range(40):
        size, x = rng.integers(20, 200, 1000), rng.normal(size=1000)
        truth = 10 + 2 * x + rng.normal(size=1000)
        taken = rng.binomial(size, 0.02)
        total = taken * truth + 3 * np.sqrt(taken) * rng.normal(size=1000)
        blocks = pd.DataFrame({"size": size, "x": x, "t": total / 0.02, "region": np.arange(1000) % 10})
        blocks["v"] = 0.98 * taken * (truth**2 + 9) / 0.02**2
        model = {"direct": "t", "variance": "v", "size": "size", "parent": "region", "totals": True, "draws": 500}
        held = covered(areas.integrate_blocks(blocks, covariates=["x"], **model).blocks, truth)
        rows.append([held[taken > 0].mean(), held[taken == 0].mean()])
    print("block totals: coverage {:.3f} with a sample, {:.3f} with none".format(*np.mean(rows, axis=0)))


def unequal_weights(rng):
    measure = rng.lognormal(0, 1, 5000)
    chance = np.minimum(150 * measure / measure.sum(), 1)
    for name, signal in (("curved", 10 * np.sqrt(measure)), ("flat", 0 * measure)):
        y, rows = signal + 2 * rng.normal(size=5000), []
        for _ in range(200):
            frame = pd.DataFrame({"p": chance, "y": np.where(rng.random(5000) < chance, y, np.nan)})
            fits = [areas.spline_mean(table, outcome="y", probability="p") for table in (frame, frame.dropna())]
            errors = [(value - y.mean()) ** 2 for value in (fits[0].weighted_mean, *(fit.estimate for fit in fits))]
            rows.append([*errors, *(fit.lower <= y.mean() <= fit.upper for fit in fits)])
        weighted, whole, alone, *held = np.mean(rows, axis=0)
        print(
            f"spline mean, {name}: squared error {whole / weighted:.2f} of weighting's, coverage {held[0]:.3f}; "
            f"from the sample alone {alone / weighted:.2f} and {held[1]:.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schools", nargs="?")
    parser.add_argument("--scores")
    parser.add_argument("--only")
    arguments = parser.parse_args()
    if arguments.schools and arguments.only in (None, "schools"):
        schools(np.random.default_rng(1), arguments.schools)
    if arguments.scores:
        against_pymc(arguments.scores)
    for study in (change, rare_traits, totals, unequal_weights):
        if arguments.only in (None, study.__name__):
            study(np.random.default_rng(1))
