"""The fund manager's history. A company's reports run from January, so each contains the last."""

from datetime import date

from .books import LAST_DAY, Books, Row, quarter_ends

_FUNDS = {"Aurora": "buyout", "Boreal": "growth", "Cirrus": "buyout", "Drift": "growth"}


def fill(books: Books) -> None:
    for name, strategy in _FUNDS.items():
        books.add("funds", name=f"{name} Fund", strategy=strategy)
    for name in books.names(90, "Trust, Foundation, Mutual, Reserve"):
        investor = books.add("investors", name=name)
        for fund in books.rows["funds"]:
            if books.chance(0.6):
                _commit(books, fund, investor)
    for name in books.names(84, "Dynamics, Holdings, Works, Group"):
        company = books.add("companies", name=name, status="sold" if books.chance(0.2) else "held")
        if company["status"] == "sold":
            # Before the first report, so that no company has half a year of them.
            company["exit_date"] = books.day(date(2022, 1, 1), date(2022, 12, 31))
            company["exit_proceeds"] = books.scaled(company["entry_cost"], 0.4, 3.8)
        else:
            _hold(books, company)


def _commit(books: Books, fund: Row, investor: Row) -> None:
    commitment = books.add("commitments", fund_id=fund["id"], investor_id=investor["id"])
    commitment["closing_amount"] = books.scaled(commitment["request_amount"], 0.55, 1)
    commitment["closing_date"] = books.after(commitment["request_date"], 20, 200)
    for _ in range(books.whole(2, 6)):
        paid = books.add("distributions", commitment_id=commitment["id"])
        paid["wire_amount"] = books.scaled(paid["notice_amount"], 0.7, 0.98)
        paid["wire_date"] = min(LAST_DAY, books.after(paid["notice_date"], 10, 45))


def _hold(books: Books, company: Row) -> None:
    own = {"company_id": company["id"]}
    for _ in range(books.whole(0, 3)):
        books.add("follow_ons", **own)
    for _ in range(books.whole(4, 10)):
        books.add("meetings", **own)
    value = books.scaled(company["entry_cost"], 0.8, 2.4)
    staff = books.scaled(company["entry_employees"], 0.8, 1.9)
    margin, revenue, ebitda = books.between(0.05, 0.3), 0, 0
    for end in quarter_ends(2023):
        if end.month == 3:
            revenue = ebitda = 0
        value, staff = books.scaled(value, 0.92, 1.13), books.scaled(staff, 0.97, 1.06)
        sales = books.scaled(staff, 30_000, 52_000)
        revenue, ebitda = revenue + sales, ebitda + books.scaled(sales * margin, 0.8, 1.2)
        books.add("marks", **own, estimate_date=end, estimate_value=value)
        books.add(
            "reports",
            **own,
            period_start=date(end.year, 1, 1),
            period_end=end,
            figures_revenue=revenue,
            figures_ebitda=ebitda,
            figures_employees=staff,
        )
