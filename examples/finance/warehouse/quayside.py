"""The landlord's history. A quarter's or a year's statement is the exact sum of its months."""

from datetime import date

from .books import LAST_DAY, Books, Row, month_end

_PERIODS = {"month": 1, "quarter": 3, "year": 12}
_SHARES_OF_RENT = {
    "income_rent": (0.9, 1.05),
    "income_parking": (0.01, 0.06),
    "expense_utilities": (0.06, 0.14),
    "expense_taxes": (0.1, 0.13),
    "expense_upkeep": (0.05, 0.16),
}


def fill(books: Books) -> None:
    for name in books.names(6, "Estates, Facilities"):
        books.add("managers", name=name)
    for name in books.names(140, "Chambers, Markets, Labs, Cargo, Systems, Supply"):
        books.add("tenants", name=name)
    for name in books.names(48, "Wharf, Plaza, Yard, Point"):
        building = books.add("properties", name=name)
        building["purchase_price"] = price = books.scaled(building["listing_price"], 0.8, 0.99)
        building["purchase_date"] = books.after(building["listing_date"], 60, 300)
        building["purchase_appraisal"] = books.scaled(price, 0.95, 1.08)
        building["building_area"] = area = books.scaled(price, 1 / 320, 1 / 180)
        building["land_area"] = books.scaled(area, 0.5, 2.6)
        value = books.scaled(price, 0.75, 1.6)
        books.add("valuations", property_id=building["id"], opinion_value=value)
        rent = sum(_lease(books, building) for _ in range(books.whole(8, 11)))
        for year in (2023, 2024):
            _statements(books, building, year, rent)
    for _ in range(170):
        project = books.add("projects")
        project["completion_cost"] = books.scaled(project["plan_cost"], 0.85, 1.55)
        project["completion_days"] = books.scaled(project["plan_days"], 0.9, 1.8)
    for _ in range(1100):
        books.add("work_orders")


def _lease(books: Books, building: Row) -> int:
    """Returns the yearly rent that it brings in now."""
    active, area = books.chance(0.85), books.scaled(building["building_area"], 0.06, 0.09)
    asked = books.scaled(area, 22, 41)
    rent = books.scaled(asked, 0.8, 0.99)
    start = books.day(max(building["purchase_date"], date(2018, 1, 1)), date(2023, 6, 30))
    lease = books.add(
        "leases",
        property_id=building["id"],
        status="active" if active else "ended",
        premises_area=area,
        offer_rent=asked,
        offer_deposit=asked // 4,
        contract_rent=rent,
        contract_deposit=books.scaled(rent, 0.08, 0.25),
        contract_start=start,
        contract_end=books.after(LAST_DAY, *((30, 2200) if active else (-360, -30))),
    )
    if active and books.chance(0.45):
        rent, day = books.scaled(rent, 1.02, 1.22), books.day(date(2024, 1, 1), LAST_DAY)
        books.add("rent_reviews", lease_id=lease["id"], outcome_date=day, outcome_rent=rent)
    return rent * active


def _statements(books: Books, building: Row, year: int, rent: int) -> None:
    months = [
        {line: books.scaled(rent / 12, *shares) for line, shares in _SHARES_OF_RENT.items()}
        for _ in range(12)
    ]
    for kind, length in _PERIODS.items():
        for first in range(0, 12, length):
            lines = {
                line: sum(month[line] for month in months[first : first + length])
                for line in _SHARES_OF_RENT
            }
            books.add(
                "statements",
                **lines,
                property_id=building["id"],
                period_kind=kind,
                period_start=date(year, first + 1, 1),
                period_end=month_end(year, first + length),
                result_noi=sum(v if k.startswith("income") else -v for k, v in lines.items()),
            )
