"""The study's own posterior as a world: one draw of how its cases would respond, and of what they would answer."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from adaptive.dispositions import NO_ANSWER, Disposition
from adaptive.estimation import FittedModels
from adaptive.fieldwork.calendar import day_number, window_of
from adaptive.fieldwork.history import REACHED, History
from adaptive.fieldwork.selection import common_random_numbers
from adaptive.models.hazard import Hazard
from adaptive.models.one_stage import by_feature
from adaptive.models.penalised import expit
from adaptive.models.predictors import APPOINTMENT, CLOSED, CONTACT, DEAD_END, INELIGIBLE, INTERVIEW, REFUSAL, Stage
from adaptive.models.ridge import Ridge, ridge_penalty
from adaptive.models.terms import Basis
from adaptive.settings.scenarios import Incentive
from adaptive.simulation.world import DAY, NO_TIME, AttemptResults, Round

# Before any answer is in, the frame is taken to explain this share of an outcome's variance.
_GUESSED_R_SQUARED = 0.2
_MANY = 400  # attempts, among which it pays to find those with the same history
_GUESSED_DELAYS = np.array([0, 0, 1, 1, 2, 3, 4, 6, 10])


class PosteriorDraw:
    """Everything unknown, drawn once and shared by all the scenarios of one replicate."""

    def __init__(self, fitted: FittedModels, rng: np.random.Generator) -> None:
        self.seed, self.incentive_deviate = int(rng.integers(2**62)), rng.normal()
        self.hazard, self.records = fitted.hazard.with_unseen_filled(rng), fitted.snapshot.records
        if (donor := self.hazard.donor) is not None:
            covariates = self.records.covariates
            seen = {name: covariates[name].array.take(donor) for name in fitted.settings.frame.observed}
            self.records = replace(self.records, covariates=covariates.assign(**seen))
        self.coefficients = self.hazard.posterior_draws(rng)
        self.outcomes = {name: _answers(fitted, name, rng) for name in self.records.answers}
        self.delays = _delays(self.hazard)
        self.pending, self.pending_day = self._answers_on_their_way(rng)
        self._logits: dict[int, np.ndarray] = {}
        self._by_feature = by_feature(self.hazard, self.coefficients)

    def chances(self, case: np.ndarray, history: History) -> dict[Stage, np.ndarray]:
        """The hazard's, with the cases' part of the logits kept from day to day."""
        predictors = self.hazard.paradata.predictors
        distinct, pattern = history.distinct() if len(case) > _MANY else (history, slice(None))
        logit, contexts = (predictors.features(distinct) @ self._by_feature)[pattern], predictors.context(distinct)
        for context in set(contexts.tolist()):
            rows = np.flatnonzero((contexts == context)[pattern])
            logit[rows] += self._case_logits(context).take(case[rows], axis=0)
        return dict(zip(self.coefficients, expit(logit).T, strict=True))

    def _case_logits(self, context: int) -> np.ndarray:
        if context not in self._logits:
            case = np.arange(self.hazard.paradata.snapshot.size)
            parts = [self.hazard.case_logit(*each, case, 0 * case + context) for each in self.coefficients.items()]
            self._logits[context] = np.hstack(parts, dtype=np.float32)
        return self._logits[context]

    def _answers_on_their_way(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Invitations too recent to have failed may still be answered."""
        paradata = self.hazard.paradata
        made, today = paradata.attempts, day_number(paradata.snapshot.as_of)
        rows = np.flatnonzero((made.matured < 1) & np.isin(made.result, NO_ANSWER))
        chance = self.hazard.chances(made.case[rows], paradata.call_history.past.take(rows), self.coefficients)
        answers, seen = (chance[CONTACT] * chance[INTERVIEW])[:, 0], made.matured[rows]
        rows = rows[rng.random(len(rows)) < answers * (1 - seen) / (1 - answers * seen)]
        longer = np.searchsorted(self.delays, today - made.day[rows]).clip(max=len(self.delays) - 1)
        day = np.maximum(made.day[rows] + self.delays[rng.integers(longer, len(self.delays))], today)
        return made.case[rows], np.datetime64(0, "s") + day * DAY


class PosteriorWorld:
    """Answers each attempt with the hazard's chances for that case and its history so far."""

    def __init__(self, draw: PosteriorDraw, incentive: Incentive | None = None) -> None:
        self._draw, self._paradata = draw, draw.hazard.paradata
        settings = self._paradata.settings
        own = replace(self._paradata.call_history, windows=max(len(settings.windows), 1))
        self._so_far, self._tries = own.so_far, own.tries
        ends = [
            Disposition[name.upper()] for name in settings.closes if name not in ("interview", "refusal", "ineligible")
        ]
        self._dead_end = next((end for end in ends if not REACHED[end]), Disposition.BAD_ADDRESS)
        self._closed = Disposition.UNABLE if Disposition.UNABLE in ends else Disposition.OPT_OUT
        self._answered = np.zeros(self._paradata.snapshot.size, bool)
        self._answered[draw.pending] = True
        self._odds = 1.0
        if incentive:
            spread = np.log((incentive.odds_at_most or incentive.odds) / incentive.odds) / ndtri(0.95)
            self._odds = incentive.odds * np.exp(spread * draw.incentive_deviate)

    def approach(self, attempts: Round) -> AttemptResults:
        draw, settings, case, mode = self._draw, self._paradata.settings, attempts.case, attempts.mode
        day, window = day_number(attempts.day), window_of(attempts.time, settings)
        history = self._so_far.history(case, mode, window, day)
        if attempts.treatment is not None:
            history = replace(history, treatment=attempts.treatment)
        chance, led = draw.chances(case, history), self._paradata.predictors.led[mode]
        # Without an interviewer, a household is only known to be reached when it has chosen to answer.
        for stage, persuaded in ((INTERVIEW, led), (CONTACT, ~led)) if self._odds != 1 else ():
            odds = np.where(persuaded, self._odds, 1.0)
            chance[stage] = odds * chance[stage] / (1 + (odds - 1) * chance[stage])

        draws = common_random_numbers(draw.seed, case, self._tries[case, mode] * 128 + mode, 8)
        void, home, agree, refuse, book, when, dead, close = draws
        answered = self._answered[case]
        missed = answered | (home >= chance[CONTACT])
        endings = {
            Disposition.INELIGIBLE: ~answered & (void < chance.get(INELIGIBLE, 0)),
            self._dead_end: missed & ~answered & (dead < chance.get(DEAD_END, 0)),
            Disposition.NONCONTACT: missed,
            Disposition.INTERVIEW: agree < chance[INTERVIEW],
            Disposition.REFUSAL: refuse < chance[REFUSAL],
            self._closed: close < chance.get(CLOSED, 0),
            Disposition.APPOINTMENT: book < chance.get(APPOINTMENT, 0),
            Disposition.CONTACT: np.ones(len(case), bool),
        }
        result = np.array(list(map(int, endings)))[np.array(list(endings.values())).argmax(0)]
        delay = np.where(led, 0, draw.delays[(when * len(draw.delays)).astype(int)])
        answers_in = np.where(result == Disposition.INTERVIEW, delay, -1)
        result[answers_in > 0] = Disposition.NONCONTACT
        self._answered[case[answers_in >= 0]] = True
        self._so_far.add(case, mode, window, day, result)
        self._tries[case, mode] += 1
        return AttemptResults(result, answers_in, np.full(len(case), NO_TIME))


def _delays(hazard: Hazard) -> np.ndarray:
    """Days from an invitation to its answer, in order: the study's own, padded with a guess while they are few."""
    paradata = hazard.paradata
    made, responses = paradata.attempts, paradata.snapshot.records.responses
    rows = np.flatnonzero(~paradata.predictors.led[made.mode] & (made.outcome == Disposition.INTERVIEW))
    answered = np.zeros(paradata.snapshot.size, int)
    answered[responses["case"].to_numpy()] = responses["day"].to_numpy("datetime64[D]").astype(int)
    seen = np.maximum(answered[made.case[rows]] - made.day[rows], 0) * (made.result[rows] != Disposition.INTERVIEW)
    return np.sort(seen if len(seen) >= 30 else np.concatenate([seen, _GUESSED_DELAYS]))


def _answers(fitted: FittedModels, name: str, rng: np.random.Generator) -> np.ndarray:
    """The answers given so far, and a draw from the posterior predictive for everyone else."""
    paradata = fitted.paradata
    known, binary = paradata.snapshot.answers[name], paradata.settings.outcomes[name].kind == "binary"
    if fit := fitted.fits.get(name):
        expected = fit.prediction.at(fit.prediction.posterior.draws(rng, 1)[:, 0])
        if binary:
            drawn = (rng.random(len(known)) < expected).astype(float)
        else:
            drawn = fit.centre + fit.scale * rng.normal(expected, np.sqrt(fit.residual_variance))
    else:
        drawn = _unmodelled(fitted, name, rng)
        drawn = (drawn > 0.5).astype(float) if binary else drawn
    return np.where(np.isnan(known), drawn, known)


def _unmodelled(fitted: FittedModels, name: str, rng: np.random.Generator) -> np.ndarray:
    """Before answers come in: those of like cases in an earlier wave, or else an outcome of unit variance."""
    paradata = fitted.paradata
    snapshot = paradata.snapshot
    for wave in snapshot.earlier_waves:
        earlier = wave.snapshot.answers.get(name, np.zeros(0))
        answered = np.flatnonzero(np.isfinite(earlier))
        if len(answered) >= 30:
            # Predictive mean matching, which keeps the outcome's shape, binary or skewed.
            basis = Basis.learn(snapshot.records.covariates)
            then, y = basis.matrix(wave.snapshot.records.covariates)[answered], earlier[answered]
            ones, penalty = np.ones(len(y)), ridge_penalty(basis)
            slopes = Ridge.of(then, ones, penalty).coefficients(y)
            order = np.argsort(then @ slopes + 1e-9 * rng.random(len(y)))
            now = basis.matrix(snapshot.records.covariates) @ slopes + 1e-9 * rng.random(snapshot.size)
            place = np.searchsorted((then @ slopes)[order], now) + rng.integers(-10, 10, snapshot.size)
            return y[order[place.clip(0, len(y) - 1)]]
    signal = paradata.covariates @ rng.normal(size=paradata.covariates.shape[1])
    explained = _GUESSED_R_SQUARED if signal.std() else 0.0
    return 0.5 + np.sqrt(explained) * signal / (signal.std() or 1) + rng.normal(0, np.sqrt(1 - explained), len(signal))
