"""A study folder, opened: the way in for the command line, the service and Python."""

from adaptive.intake.problems import InvalidRecords
from adaptive.store.archive import Intake, UnconfirmedWithdrawal
from adaptive.store.database import StoreBusy
from adaptive.store.reviews import StoredReview
from adaptive.study.control import Decision, StaleReview
from adaptive.study.study import Study

__all__ = [
    "Decision",
    "Intake",
    "InvalidRecords",
    "StaleReview",
    "StoreBusy",
    "StoredReview",
    "Study",
    "UnconfirmedWithdrawal",
]
