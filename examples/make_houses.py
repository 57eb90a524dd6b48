"""Writes houses.csv: made-up house sales, priced in thousands, curving in area and age."""

import csv
import math
import random
from datetime import date, timedelta
from pathlib import Path

# The share of sales, the price of a square metre, and the usual distance to the centre in km.
DISTRICTS = {
    "Old Town": (0.15, 3300, 1.5),
    "Riverside": (0.20, 3100, 3.5),
    "Northfield": (0.30, 2750, 6.0),
    "Oak Hill": (0.20, 2900, 8.0),
    "Millbrook": (0.15, 2550, 11.0),
}
CONDITIONS = {"poor": -28_000, "fair": 0, "good": 14_000, "renovated": 36_000}


def house(number, draw):
    (district,) = draw.choices(list(DISTRICTS), [share for share, _, _ in DISTRICTS.values()])
    (condition,) = draw.choices(list(CONDITIONS), [1, 4, 4, 2])
    _, rate, usual_distance = DISTRICTS[district]
    area = round(draw.triangular(45, 260, 95))
    bedrooms = max(1, round(area / 38 + draw.gauss(0, 0.6)))
    built = round(draw.triangular(1900, 2021, 1995))
    distance = round(usual_distance * draw.lognormvariate(0, 0.25), 1)
    garden = round(draw.uniform(0, 45) * (1 + distance))
    day = draw.randrange(3 * 365)
    price = (
        rate * area
        + 9 * (area - 130) ** 2
        # New houses and period houses both cost more than those in between.
        + 26 * (built - 1958) ** 2
        + 90_000 * math.exp(-distance / 4)
        + 55 * garden
        + CONDITIONS[condition]
        + 18 * day
        + draw.gauss(0, 12_000 + 90 * area)
    )
    return {
        "id": 1000 + number,
        "sold_on": date(2022, 1, 1) + timedelta(day),
        "district": district,
        "condition": condition if draw.random() > 0.02 else "",
        "area_m2": area,
        "bedrooms": bedrooms,
        "year_built": built,
        "garden_m2": garden if draw.random() > 0.04 else "",
        "km_to_centre": distance,
        "price": round(price / 1000, 1),
    }


def write(path):
    draw = random.Random(1)
    houses = [house(number, draw) for number in range(1, 1001)]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(houses[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(houses)


if __name__ == "__main__":
    write(Path(__file__).with_name("houses.csv"))
