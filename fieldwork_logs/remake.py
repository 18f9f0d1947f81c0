"""Write the example studies beside this file. The same seeds give the same files."""

from datetime import date
from pathlib import Path

from adaptive.simulation import simulated_study
from adaptive.simulation.crew import Crew

EARLIER_WAVE = '\n[[earlier_waves]]\nstudy = "../mixed_mode_2024"\n'

studies = {
    "visits": simulated_study(
        480, days=35, modes=("visit",), crew=Crew(12, "demand", cost_per_km=0.3), name="Visit survey", seed=11
    ),
    "mixed_mode_2024": simulated_study(360, start=date(2024, 3, 4), name="Household survey 2024", seed=12),
    "mixed_mode_2025": simulated_study(
        360, worked=14, budget=12_000, name="Household survey 2025", seed=13, extra_toml=EARLIER_WAVE
    ),
}
for name, study in studies.items():
    print(study.write(Path(__file__).parent / name))
