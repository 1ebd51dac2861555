"""Prices for a small shop. Try `aqe test generate examples/pricing.py`: it also finds the one bug in here."""

import re
from dataclasses import dataclass
from decimal import Decimal

FREE_SHIPPING_FROM = Decimal(50)
SHIPPING = {"home": Decimal("4.90"), "abroad": Decimal("12.50")}
COUPON = re.compile(r"SAVE-(\d{1,2})")


@dataclass
class Line:
    price: Decimal
    quantity: int = 1


def discount(coupon: str) -> int:
    """Return the percentage that a coupon takes off."""
    found = COUPON.fullmatch(coupon.strip().upper())
    if not found:
        raise ValueError(f"unknown coupon: {coupon}")
    return min(int(found[1]), 30)


def shipping(subtotal: Decimal, zone: str = "home") -> Decimal:
    """Return the cost of shipping."""
    if zone not in SHIPPING:
        raise ValueError(f"no shipping to {zone}")
    if zone == "home" and subtotal >= FREE_SHIPPING_FROM:
        return Decimal(0)
    return SHIPPING[zone]


def total(lines: list[Line], coupon: str | None = None) -> Decimal:
    """Add up an order."""
    subtotal = sum((line.price * line.quantity for line in lines), Decimal(0))
    if coupon is not None:
        subtotal -= subtotal * discount(coupon) / 100
    return round(subtotal + shipping(subtotal), 2)


def average_quantity(lines: list[Line]) -> float:
    return sum(line.quantity for line in lines) / len(lines)
