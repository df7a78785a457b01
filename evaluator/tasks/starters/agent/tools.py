"""The agent's tools. A function's name, docstring and annotations are what the model is told."""

ORDERS = {
    101: ("lamp", 2),
    102: ("chair", 4),
    103: ("desk", 1),
    104: ("lamp", 5),
    105: ("shelf", 3),
    106: ("chair", 6),
    107: ("desk", 2),
    108: ("shelf", 1),
    109: ("lamp", 1),
    110: ("chair", 2),
    111: ("desk", 3),
    112: ("shelf", 2),
}
PRICES = {"lamp": 20, "chair": 45, "desk": 130, "shelf": 60}


def look_up_order(number: int) -> dict[str, str | int]:
    """Give the product and the quantity of an order."""
    if number not in ORDERS:
        raise LookupError(f"there is no order {number}")  # the model is told, and goes on
    product, quantity = ORDERS[number]
    return {"product": product, "quantity": quantity}


def price_of(product: str) -> int:
    """Give the price of one unit of a product, in euros."""
    return PRICES[product]
