"""A made-up motor tariff. As a private function, customers see its ports but not its rules."""

from hushgate.authoring import (
    Bool,
    Category,
    Fixed,
    Range,
    Secret,
    function,
    lookup,
    maximum,
    typed,
    where,
)

BASE = {"city": 620, "suburb": 480, "country": 390}
FACTOR_BY_CLAIMS = [0.85, 1, 1.3, 1.75, 2.4, 3.2]


@function
def insurance(
    age: Range(18, 99),
    region: Category(list(BASE)),
    claims: Range(0, 5),
    horsepower: Range(40, 500),
    car_value: Range(0, 250_000),
    thousand_km: Range(0, 60),
    garage: Bool,
) -> dict[str, Secret]:
    driver = 45 * maximum(25 - age, 0) + 12 * maximum(age - 70, 0)
    engine = maximum(horsepower - 90, 0) * where(age < 25, 3, 1)
    theft = car_value // 100 * where(garage, 0.4, 0.9)
    yearly = lookup(BASE, region) + driver + engine + theft
    mileage = 0.8 + 0.015 * thousand_km
    premium = round(yearly * mileage * lookup(FACTOR_BY_CLAIMS, claims), 2)
    # Ports are public. An inferred range would show the tariff's lowest and highest premium.
    return {"premium": typed(premium, Fixed(0, 100_000, places=2))}
