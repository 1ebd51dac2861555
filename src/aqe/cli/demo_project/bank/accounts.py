"""Account numbers."""

LENGTHS = {"DE": 22, "GB": 22, "NO": 15}


def check_iban(iban: str) -> None:
    digits = "".join(str(int(character, 36)) for character in iban[4:] + iban[:4] if character.isalnum())
    if LENGTHS.get(iban[:2]) != len(iban) or not iban.isalnum() or int(digits) % 97 != 1:
        raise ValueError("not a valid IBAN")


def country(iban: str) -> str:
    check_iban(iban)
    return iban[:2]
