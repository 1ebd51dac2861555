import pytest

from aqe.errors import InputError
from aqe.rules import Rules, read_rules


def test_a_project_without_rules_gets_the_defaults(project):
    assert read_rules(project) == Rules()


def test_rules_saved_on_windows_are_read(project):
    text = "[tests]\r\nfolders = ['.\\tests\\unit']\r\n[gate]\r\nmin_line_coverage = 92.5\r\n"
    text += "[network]\r\nhosts = ['API.test']"
    (project / "aqe.toml").write_bytes(text.encode("utf-8-sig"))
    rules = read_rules(project)
    assert (rules.tests.folders, rules.gate.min_line_coverage) == (("tests/unit",), 92.5)
    assert rules.network.hosts == ("api.test",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[gate]\nmin_coverage = 80", "gate.min_coverage.*min_line_coverage"),
        ("[gate]\nmin_line_coverage = 0.8", "write 80"),
        ("[gate]\nmin_line_coverage = nan", "min_line_coverage"),
        ("[gate]\nmax_failed_tests = true", "max_failed_tests"),
        ("[tests]\nfolders = ['../other']", "inside the project"),
        ("[gate", "cannot be read"),
    ],
)
def test_a_rule_that_would_be_misread_is_refused(project, text, cause):
    (project / "aqe.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        read_rules(project)
