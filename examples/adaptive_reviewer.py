"""A reviewer with time for two checks a change. What it misses becomes a lesson, which picks its checks next time.

Run it with `python examples/adaptive_reviewer.py`. It works in a scratch project, and needs no API key.
"""

import functools
import re
import tempfile

from aqe.api import AgenticQE

CHECKS = {
    "leftover print": r"\bprint\(",
    "bare except": r"except:",
    "SQL built from text": r"execute\(f",
    "request without a timeout": r"requests\.\w+\((?!.*timeout)",
}
CHANGES = [
    ("Query the orders table by customer", "db.execute(f'SELECT * FROM orders WHERE customer = {name}')"),
    ("Fetch exchange rates over HTTP", "requests.get(RATES_URL)"),
    ("Fetch the weather forecast over HTTP", "requests.get(FORECAST_URL)"),
    ("Query the invoices table by month", "db.execute(f'SELECT * FROM invoices WHERE month = {month}')"),
]


def faults(code, checks):
    return [name for name in checks if re.search(CHECKS[name], code)]


def review(title, code, misses, memories):
    remembered = "\n".join(memory.content for memory in memories)
    chosen = sorted(CHECKS, key=lambda name: name not in remembered)[:2]
    # Running every check stands in for what a later audit, or production, would find.
    missed = [name for name in faults(code, CHECKS) if name not in chosen]
    misses.append(len(missed))
    print(f"{title}\n  found: {faults(code, chosen) or 'nothing'}; missed: {missed or 'nothing'}")
    return {
        "steps": [{"action": f"Look for: {name}", "result": str(faults(code, [name]))} for name in chosen],
        "success": not missed,
        "lessons": [{"title": title, "content": f"In such a change, look for: {name}"} for name in missed],
    }


def main():
    misses = []
    with tempfile.TemporaryDirectory() as project, AgenticQE(project, environ={}) as aqe:
        for title, code in CHANGES:
            aqe.run_task(title, functools.partial(review, title, code, misses), domain="review", agent="reviewer")
    return misses


if __name__ == "__main__":
    main()
