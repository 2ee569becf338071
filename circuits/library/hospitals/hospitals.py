"""Five hospitals pool their patients. Any figure about fewer than five patients is hidden."""

from hushgate.authoring import (
    Bool,
    Category,
    Fixed,
    Range,
    Secret,
    count,
    hide,
    histogram,
    mean,
    statistics,
    variance,
    where,
)

FEWEST = 5
DIAGNOSES = ["asthma", "diabetes", "fracture", "pneumonia", "malaria"]
AGES = [0, 18, 40, 65, 80, 120]


@statistics
def hospitals(
    age: Range(0, 120),
    diagnosis: Category(DIAGNOSES),
    stay_days: Fixed(0, 365, places=1),
    readmitted: Bool,
) -> dict[str, Secret]:
    patients = count(by=diagnosis)
    too_few = patients < FEWEST
    # Both tables add up to the same total, so a lone hidden count could be found by subtracting.
    # The ages therefore leave out hidden diagnoses, and are shown whole or not at all.
    ages = sum(where(too_few[d], 0, histogram(age, AGES, where=diagnosis == d)) for d in DIAGNOSES)
    return {
        "patients": hide(patients, when=too_few),
        "mean_stay": hide(round(mean(stay_days, by=diagnosis), 2), when=too_few),
        "stay_variance": hide(round(variance(stay_days, by=diagnosis), 2), when=too_few),
        "readmission_rate": hide(round(mean(readmitted, by=diagnosis), 3), when=too_few),
        "ages": hide(ages, when=(ages < FEWEST).any()),
    }
