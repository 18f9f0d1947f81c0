"""Walk forward through a finished survey, predicting whether each attempt gives an interview.

Usage: python benchmarks/prediction.py STUDY_FOLDER        (needs scikit-learn; the folder is not changed)

Each week's attempts are predicted from earlier weeks' records and the case's own history up to that attempt.
The rivals get the same columns, with the interviewer.
"""

import sys
from datetime import timedelta

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import adaptive
from adaptive.dispositions import Disposition
from adaptive.fieldwork.calendar import day_number
from adaptive.models.hazard import fit_hazard
from adaptive.models.paradata import Paradata
from adaptive.models.predictors import CONTACT, INELIGIBLE, INTERVIEW
from adaptive.models.updating import Updater

FEWEST_TO_LEARN_FROM = 2000


def engine(hazard, whole, rows, covariates):
    """Earlier weeks' posterior, applied to later attempts. An interviewer not seen before is an average one."""
    known = hazard.paradata
    history, case = whole.call_history.past.take(rows), whole.attempts.case[rows]
    features, context = known.predictors.features(history), known.predictors.context(history)
    names = {
        "interviewer": np.append(whole.attempts.interviewers, "")[whole.attempts.interviewer[rows]],
        "cluster": np.append(whole.cluster[1], "")[whole.cluster[0][case]],
    }
    chance = {}
    for stage, posterior in hazard.posteriors.items():
        design = hazard.data[stage].layout
        own, slopes, *effects = design.split(posterior.mean)
        by_context = design.loading @ slopes.reshape(design.loading.shape[1], -1) * design.known
        linear = features @ own + (covariates[case] * by_context[context]).sum(1)
        for (kind, levels), effect in zip(known.factors(stage), effects, strict=True):
            linear += np.append(effect, 0)[pd.Index(levels).get_indexer(names[kind])]
        chance[stage] = expit(linear)
    return (1 - chance.get(INELIGIBLE, 0)) * chance[CONTACT] * chance[INTERVIEW]


def main(folder):
    with adaptive.Study.open(folder, read_only=True) as study:
        settings = study.settings
        study.take_in_files()
        whole = Paradata.of(study.snapshot(settings.end + timedelta(1)), settings)
        made, past = whole.attempts, whole.call_history.past
        y = made.outcome == Disposition.INTERVIEW
        known = whole.predictors.loading(CONTACT)[1][whole.predictors.context(past)]
        columns = np.hstack([whole.predictors.features(past), whole.covariates[made.case] * known])
        with_interviewers = np.hstack([columns, np.eye(len(made.interviewers) + 1, dtype=np.float32)[made.interviewer]])
        weeks, previous = [], None
        for monday in pd.date_range(settings.start, settings.end, freq="7D").date:
            before = whole.at_risk & (made.day < day_number(monday))
            rows = np.flatnonzero(whole.at_risk & ~before & (made.day < day_number(monday) + 7))
            if before.sum() < FEWEST_TO_LEARN_FROM or not len(rows):
                continue
            print(f"\rweek of {monday}", end="", file=sys.stderr)
            updater = Updater(previous)
            hazard, previous = fit_hazard(Paradata.of(study.snapshot(monday), settings), updater), updater.saved
            # Cases first visited this week show their observed covariates from the second attempt on.
            then, visited = hazard.paradata, hazard.paradata.snapshot.status != Disposition.UNTOUCHED
            covariates = then.predictors.basis.matrix(whole.snapshot.records.covariates)[:, 1:]
            covariates += (then.covariates - covariates)[visited].mean(0)
            week = {"y": y[rows], "engine": engine(hazard, whole, rows, covariates)}
            for name, model, x in [
                ("logistic regression", LogisticRegression(max_iter=500), columns),
                ("logistic regression, interviewers", LogisticRegression(max_iter=500), with_interviewers),
                ("gradient boosting", HistGradientBoostingClassifier(learning_rate=0.05, max_depth=4), columns),
            ]:
                week[name] = model.fit(x[before], y[before]).predict_proba(x[rows])[:, 1]
            weeks.append(pd.DataFrame(week))
    results = pd.concat(weeks)
    print(f"\n{len(results):,} attempts in {len(weeks)} weeks")
    for name, chance in results.drop(columns="y").items():
        slope = LogisticRegression(C=1e6).fit(logit(chance.to_frame().clip(1e-9, 1 - 1e-9)), results["y"]).coef_[0, 0]
        print(f"{name:36} log loss {log_loss(results['y'], chance):.4f}   calibration slope {slope:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
