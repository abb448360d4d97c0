"""The lender's history. Balances follow from payments, so both ways to a figure agree."""

from datetime import date, timedelta

from .books import LAST_DAY, Books, Row, quarter_ends


def fill(books: Books) -> None:
    for name in books.names(9, "Street, Square"):
        books.add("branches", name=name)
    for name in books.names(130, "Tooling, Inns, Haulage, Clinics, Farms, Foundry"):
        borrower = books.add("borrowers", name=name)
        for figure in ("revenue", "employees"):
            stated = borrower[f"application_{figure}"]
            borrower[f"verification_{figure}"] = books.scaled(stated, 0.62, 1.03)
    for number in range(360):
        loan = books.add(
            "loans",
            number=f"TL-{41000 + 7 * number}",
            terms_date=books.day(date(2021, 1, 1), date(2024, 9, 30)),
            terms_months=books.pick([24, 36, 60, 84]),
            status="cancelled" if books.chance(0.08) else "active",
        )
        loan["terms_fee"] = books.scaled(loan["terms_amount"], 0.008, 0.02)
        loan["collateral_value"] = books.scaled(loan["terms_amount"], 1.1, 1.9)
        if loan["status"] == "active":
            _fund(books, loan)
    for _ in range(500):
        books.add("documents")


def _fund(books: Books, loan: Row) -> None:
    loan["funding_amount"] = books.scaled(loan["terms_amount"], 0.55, 1)
    loan["funding_fee"] = books.scaled(loan["terms_fee"], 0.5, 1)
    loan["funding_date"] = funded = books.after(loan["terms_date"], 5, 75)
    # What happens to a loan later happens while it surely still runs.
    horizon = min(LAST_DAY, funded + timedelta(600))
    own, amendment = {"loan_id": loan["id"]}, None
    if books.chance(0.35):
        rate = round(loan["terms_rate"] + books.between(-1, 3), 2)
        amendment = books.add(
            "amendments", **own, change_date=books.day(funded, horizon), change_rate=rate
        )
    if books.chance(0.4):
        value = books.scaled(loan["collateral_value"], 0.5, 1.2)
        books.add(
            "reappraisals", **own, opinion_date=books.day(funded, horizon), opinion_value=value
        )
    for _ in range(books.whole(1, 4)):
        outcome = books.pick(["passed"] * 4 + ["breached", "waived"])
        books.add("covenants", **own, test_date=books.day(funded, horizon), test_outcome=outcome)
    _repay(books, loan, amendment)


def _repay(books: Books, loan: Row, amendment: Row | None) -> None:
    owed, days_late = loan["funding_amount"], 0
    instalment = owed * 3 // loan["terms_months"] + 1
    first, *later = (end for end in quarter_ends(2021) if end >= loan["funding_date"])
    for end in (first, *later):
        if end != first and books.chance(0.08):
            days_late += 90 if days_late else books.whole(10, 80)
        elif end != first:
            amended = amendment and amendment["change_date"] <= end
            rate = amendment["change_rate"] if amendment and amended else loan["terms_rate"]
            principal = min(owed, instalment)
            _report_payment(
                books,
                loan_id=loan["id"],
                transfer_reference=f"W{loan['id']:04}{end:%y%m}",
                transfer_date=books.after(end, -80, 0),
                split_principal=principal,
                split_interest=round(owed * rate / 400),
                split_late_fee=books.whole(150, 2500) if days_late else 0,
            )
            owed, days_late = owed - principal, 0
        books.add(
            "balances",
            loan_id=loan["id"],
            position_date=end,
            position_principal=owed,
            position_days_late=days_late,
        )
        if not owed:
            loan["status"] = "repaid"
            return


def _report_payment(books: Books, **payment: object) -> None:
    """Neither feed is complete, so keeping only one of them is wrong too."""
    for feed in books.pick([["servicer"], ["servicer"], ["bank"], ["servicer", "bank"]]):
        books.add("payments", **payment, transfer_feed=feed)
