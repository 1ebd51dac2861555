"""Picks the part for a source file's language. Each loads on first use."""

from aqe.errors import InputError
from aqe.runner.control import Control
from aqe.testgen.language import Language
from aqe.testgen.order import LARGEST_SOURCE, SCRIPT_ENDINGS, SOURCE_ENDINGS, Order


def language_for(order: Order, control: Control) -> Language:
    if order.source.suffix not in SOURCE_ENDINGS:
        raise InputError(
            f"{order.name} is not a source file that aqe can test.",
            f"Give one that ends in {', '.join(SOURCE_ENDINGS)}.",
        )
    if order.source.stat().st_size > LARGEST_SOURCE:
        raise InputError(f"{order.name} is larger than {LARGEST_SOURCE // 2**20} MB.", "Split it into smaller modules.")
    if order.source.suffix in SCRIPT_ENDINGS:
        from aqe.testgen.javascript.language import JavaScript

        return JavaScript(order, control)
    from aqe.testgen.python.language import Python

    return Python(order, control)
