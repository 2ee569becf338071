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
)

FEWEST = 5


@statistics
def hospitals(
    age: Range(0, 120),
    diagnosis: Category(["asthma", "diabetes", "fracture", "pneumonia", "malaria"]),
    stay_days: Fixed(0, 365, places=1),
    readmitted: Bool,
) -> dict[str, Secret]:
    patients, ages = count(by=diagnosis), histogram(age, [0, 18, 40, 65, 80, 120])
    too_few = patients < FEWEST
    return {
        "patients": hide(patients, when=too_few),
        "mean_stay": hide(round(mean(stay_days, by=diagnosis), 2), when=too_few),
        "stay_variance": hide(round(variance(stay_days, by=diagnosis), 2), when=too_few),
        "readmission_rate": hide(round(mean(readmitted, by=diagnosis), 3), when=too_few),
        # Rounded, or their sum would give a lone hidden count away exactly.
        "ages": hide(round(ages, -1), when=ages < FEWEST),
    }
