from tests.analysis.manual import run_example

TESTS = """
def test_order_of_100_gets_a_discount(): ...


# REQ-2
def test_lockout(): ...


def test_large_orders_are_discounted(): ...
"""
CLEAN = "# Shop\n\n- An order of 100 or more must get a discount.\n- REQ-2: Three wrong passwords lock the account.\n"


def links(result):
    return [{link["test"].partition("::")[2]: link for link in each["links"]} for each in result["requirements"]]


def test_flaws_are_found_at_their_lines(repo):
    repo.write({"tests/test_shop.py": TESTS, "requirements.md": CLEAN + "- Search should be fast.\n"})
    assert run_example("requirements-validator") == 1
    feature = "Feature: Login\n  @REQ-2\n  Scenario: Lock\n    When I fail three times\n"
    repo.write({"login.feature": feature, "whole.feature": feature + "    Then my account is locked\n"})
    found = repo.run("requirements-validator", paths=["login.feature", "whole.feature"])["findings"]
    assert [(f["rule"], f["file"], f["line"]) for f in found] == [("no-outcome", "login.feature", 3)]
    repo.write({"steps/login.py": ""})
    assert repo.run("requirements-validator", paths=["whole.feature"])["requirements"][0]["links"][0]["by"] == "steps"


def test_links_follow_tags_meaning_and_feedback(repo):
    repo.write({"tests/test_shop.py": TESTS, "requirements.md": CLEAN})
    first = repo.run("requirements-validator")
    discount, lock = links(first)
    assert first["ok"] and len(discount) == 2 and lock["test_lockout"]["by"] == "tag"
    repo.call("learn_feedback", id=discount["test_large_orders_are_discounted"]["id"], rating=1)
    repo.call("learn_feedback", id=lock["test_lockout"]["id"], rating=0)
    discount, lock = links(repo.run("requirements-validator"))
    assert [link["by"] for link in discount.values()] == ["confirmed"] and not lock
