"""The agent-based model as a statistical model: does calibration recover it, and which imputation repairs its bias?"""

import numpy as np
import pandas as pd

from adaptive.simulation import simulated_study
from adaptive.simulation.agents import Behaviour
from adaptive.simulation.calibration import calibrate
from adaptive.simulation.imputation import compare_imputations
from adaptive.simulation.replicates import run_replicates

GROUP = np.arange(3000) % 2
TRUE = np.array([-0.5, 0.4, -1.3, -0.5, 1.2, 0.25, 0.45, 0.6])
STUDIES = 60


def recovered(seed):
    behaviour = Behaviour(TRUE[GROUP], TRUE[2 + GROUP], *TRUE[4:])
    study = simulated_study(len(GROUP), modes=("visit",), behaviour=behaviour, seed=seed)
    fit = calibrate(study.records, study.settings, by=GROUP).parameters
    return fit.assign(true=TRUE, covered=(fit["lower"] <= TRUE) & (fit["upper"] >= TRUE))


if __name__ == "__main__":
    fits = pd.concat(run_replicates(recovered, STUDIES))
    print(fits.groupby(["parameter", "group"], sort=False)[["true", "estimate", "se", "covered"]].mean().round(3))
    print(f"95% intervals covered {fits['covered'].mean():.1%} of {len(fits)} parameters in {STUDIES} studies.")
    for hidden in (0.0, 0.5):
        print(f"\nMean income of 2,000 households by web, hidden = {hidden}")
        table = compare_imputations(modes=("web",), days=14, hidden=hidden, replicates=40)
        print(table[["imputation", "bias", "bias_se", "rmse", "response_rate"]].round(2).to_string(index=False))
