"""Fees, all of which lie behind a valid account number."""

from .accounts import country


def transfer_fee(payee_iban: str, cents: int, urgent: bool = False) -> int:
    """Return the fee in cents."""
    if cents <= 0:
        raise ValueError("the amount must be positive")
    fee = 0 if country(payee_iban) == "DE" else 150
    if cents > 1_000_000:
        fee += cents // 1000
    if urgent:
        if cents < 500:
            raise ValueError("too small to send urgently")
        fee += 900
    return fee
