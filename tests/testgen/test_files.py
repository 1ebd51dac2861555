"""Where tests go, and what happens to the files that are already there."""

import subprocess

import pytest

from aqe.errors import InputError

SIGN = """
    def sign(number: int) -> str:
        if number < 0:
            return "negative"
        return "other"
"""
PARITY = "\n\ndef parity(number: int) -> str:\n    return 'odd' if number % 2 else 'even'\n"


def test_a_folder_of_every_layout_gets_tests_that_pass_together(shop):
    relative = "from ..sign import sign\ndef shout(number: int):\n    return sign(number).upper()"
    files = {
        "src/app/__init__.py": "",
        "src/app/sign.py": SIGN,
        "src/app/deep/sign.py": relative,
        "scripts/tool.py": "def test_connection(list):\n    return len(list)",
        "scripts/broken.py": "import absent\ndef f(): pass",
        "pyproject.toml": "[tool.black]\nline-length = 50\nskip-string-normalization = true",
    }
    shop.write(files)
    subprocess.run(["git", "init", "-q"], cwd=shop.project, check=True)
    subprocess.run(["git", "add", "."], cwd=shop.project, check=True)
    result = shop.generate(".", budgetExecutions=200)
    written = sorted(module.test_file for module in result.modules)
    assert written == ["tests/deep/test_app_deep_sign.py", "tests/test_app_sign.py", "tests/test_tool.py"]
    assert [(s.file, "absent" in s.reason) for s in result.skipped] == [("scripts/broken.py", True)]
    assert shop.pytest() == 0
    assert "'negative'" in (shop.project / "tests/test_app_sign.py").read_text(encoding="utf-8")
    others = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=shop.project)
    assert others.decode().split() == written


def test_generating_again_adds_and_keeps_a_test_that_has_begun_to_fail(shop):
    shop.write({"numbers_.py": SIGN})
    first = shop.generate("numbers_.py")
    before = shop.read(first)
    again = shop.generate("numbers_.py")
    assert (again.new_tests, again.mutation_score, shop.read(again)) == (0, first.mutation_score, before)

    shop.edit("numbers_.py", 'return "other"\n', 'return "positive"\n' + PARITY)
    changed = shop.generate("numbers_.py")
    assert [change.replaced for change in changed.changed_behaviour] == [False]
    assert '"other"' in shop.read(changed) and "parity" in shop.read(changed)
    assert '"positive"' not in shop.read(changed)
    assert shop.pytest() == 1

    accepted = shop.generate("numbers_.py", acceptChanges=True)
    assert [change.replaced for change in accepted.changed_behaviour] == [True]
    assert '"other"' not in shop.read(accepted) and '"positive"' in shop.read(accepted)
    assert shop.pytest() == 0


def test_a_file_that_is_not_ours_or_was_edited_is_never_overwritten(shop):
    shop.write({"sign.py": SIGN, "tests/test_sign.py": "# mine\n"})
    with pytest.raises(InputError, match="will not be overwritten"):
        shop.generate("sign.py", outputFile="tests/test_sign.py")
    result = shop.generate("sign.py", budgetExecutions=100)
    assert result.test_file == "tests/test_sign_generated.py"
    shop.edit(result.test_file, "import pytest", "import pytest  # reviewed")
    with pytest.raises(InputError, match="edited since"):
        shop.generate("sign.py", outputFile=result.test_file)
    assert (shop.project / "tests/test_sign.py").read_text(encoding="utf-8") == "# mine\n"
    assert "# reviewed" in shop.read(result)


def test_gaps_only_writes_what_the_projects_tests_miss(shop):
    existing = """
        from sign import sign
        def test_sign():
            assert [sign(n) for n in (-1, 0, 1)] == ["negative", "other", "other"]
    """
    shop.write({"sign.py": SIGN, "test_mine.py": existing})
    (shop.project / "sign.py").write_bytes(
        b"\xef\xbb\xbf" + ((shop.project / "sign.py").read_text("utf-8") + PARITY).replace("\n", "\r\n").encode()
    )
    result = shop.generate("sign.py", gapsOnly=True)
    assert (result.branch_coverage, result.mutation_score) == (1.0, 1.0)
    assert "parity(" in shop.read(result) and "sign(" not in shop.read(result)


def test_module_state_is_put_back_for_each_test(shop):
    source = """
        _seen = set()
        def once(key: str) -> bool:
            if key in _seen:
                return False
            _seen.add(key)
            return True
    """
    shop.write({"once.py": source, "tests/test_z.py": "import once\ndef test_clean():\n    assert not once._seen"})
    assert shop.generate("once.py").branch_coverage == 1.0
    assert shop.pytest() == 0
