"""Accidents are reported, and never written down as expected."""

FAULTY = '''
    def initials(name: str) -> str:
        return "".join(part[0] for part in name.split(" "))

    def grade(score: int) -> str:
        if score > 50:
            label = "pass"
        elif score < 50:
            label = "fail"
        return label

    def halve(number: int) -> int:
        """
        >>> halve(9)
        5
        """
        return number // 2

    def steps(number: int) -> int:
        count = 0
        while number != 0:
            number, count = number - 2, count + 1
        return count

    def encode(text: str) -> str:
        return text.replace(" ", "_")

    def decode(text: str) -> str:
        return text.replace("_", " ")

    def shout(text):
        return text.upper()
'''


def test_each_kind_of_suspected_bug_comes_with_a_small_call(shop):
    shop.write({"faulty.py": FAULTY})
    result = shop.generate("faulty.py", budgetExecutions=1500)
    found = {(bug.kind, bug.function): bug for bug in result.suspected_bugs}
    assert set(found) == {
        ("crash", "initials"),
        ("crash", "grade"),
        ("docstring", "halve"),
        ("hang", "steps"),
        ("round-trip", "decode"),
    }
    assert (found["crash", "grade"].call, found["crash", "grade"].line) == ("grade(50)", 9)
    assert found["crash", "initials"].call in ("initials('')", "initials(' ')")
    assert "says 5, but the result is 4" in found["docstring", "halve"].detail
    text = shop.read(result)
    assert "raises" not in text and "halve(9)" not in text
