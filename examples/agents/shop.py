"""Tools as plain functions. Two of these sentences matter, and the names say the rest."""

COURIERS = {"000021": "Northway", "000022": "Parcelo", "000023": "Swiftly", "000024": "Cargonaut"}
TOTALS = {"F31": 3100, "F32": 4800, "F33": 12500, "F34": 900}


def get_order(number: str) -> str:
    """Looks up one order. An order belongs to one customer. Old orders stay available.

    Args:
        number: The number of the order. Order numbers are padded with zeros to six digits.
    """
    return f"with {COURIERS[number]}" if number in COURIERS else "not found"


def get_invoice(invoice: str) -> int:
    """Fetches an invoice. Invoices are issued monthly. Amounts are in cents.

    Args:
        invoice: The reference of the invoice. It is printed at the top.
    """
    return TOTALS[invoice]


TOOLS = [get_order, get_invoice]
