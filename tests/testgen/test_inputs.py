"""The search finds hard inputs, and the file asserts on what they do."""

import ast
import json
import re
import shutil
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import pytest

from aqe.settings import load_settings
from tests.stores import rows

SHIPPING = """
    import re

    _CODE = re.compile(r"^[A-Z]{2}-\\d{4}$")

    def _base(weight):
        return 4.5 if weight <= 20 else 4.5 + (weight - 20) * 0.1

    def cost(parcel, express=False):
        if not _CODE.match(parcel["code"]):
            raise ValueError("unknown parcel code")
        if parcel.get("zone") == "overseas":
            return 99.0
        return _base(parcel["weight"]) * (2 if express else 1)
"""

SERVICE = """
    import dataclasses, os, time
    from contextlib import contextmanager
    from datetime import date
    from typing import Protocol
    from urllib.request import urlopen

    @dataclasses.dataclass
    class User:
        name: str
        expires: date

    class Users(Protocol):
        def find(self, key: int) -> User | None: ...
        def remove(self, key: int) -> None: ...

    class Cleaner:
        def __init__(self, users: Users):
            self._users = users

        def purge(self, key: int) -> bool:
            user = self._users.find(key)
            if user is None:
                raise LookupError("no such user")
            if user.expires >= date.today():
                return False
            self._users.remove(key)
            return True

    def is_up(url):
        try:
            return urlopen(url).status == 200
        except OSError:
            time.sleep(5)
            return False

    async def greet(client, key):
        profile = await client.profile(key)
        return profile["name"] if profile else "nobody"

    def region():
        return "Europe" if os.environ.get("REGION") == "eu" else "elsewhere"

    @contextmanager
    def transaction(connection):
        try:
            yield
        except Exception:
            connection.rollback()
            raise

    def first_line(path):
        with open(path) as file:
            return file.readline().strip() or None
"""

OBJECTS = """
    import enum

    class Colour(enum.Enum):
        RED = 1
        BLUE = 2

    class Bag:
        def __init__(self):
            self._items = []

        def add(self, item: int) -> None:
            self._items.append(item)

        def take(self) -> int:
            if len(self._items) < 2:
                raise ValueError("the last item stays")
            return self._items.pop()

        def __contains__(self, item):
            return item in self._items

    def warm(colour: Colour) -> bool:
        return colour is Colour.RED

    def evens(numbers):
        for number in numbers:
            if number % 2 == 0:
                yield number

    def double_all(numbers: list[int]) -> None:
        for at, number in enumerate(numbers):
            numbers[at] = 2 * number

    def first(items, accept):
        for item in items:
            if accept(item):
                return item
        return None
"""


def test_untyped_code_gets_its_keys_patterns_and_private_branches(shop):
    shop.write({"shipping.py": SHIPPING})
    result = shop.generate("shipping.py", budgetExecutions=1500)
    text = shop.read(result)
    assert (result.branch_coverage, result.uncovered, result.suspected_bugs) == (1.0, [], [])
    assert result.mutation_score > 0.85
    assert "pytest.approx" in text and "unknown parcel code" in text and "_base" not in text
    assert "record what the code does today" in text
    assert shop.pytest() == 0
    shop.edit("shipping.py", "* 0.1", "* 0.2")
    assert shop.pytest() == 1


def test_collaborators_clock_environment_and_files_are_replaced(shop):
    shop.write({"service.py": SERVICE})
    result = shop.generate("service.py", budgetExecutions=1500)
    text = shop.read(result)
    assert (result.branch_coverage, result.uncovered) == (1.0, [])
    for expected in ("create_autospec(Users", "users.remove.assert_called_once_with", "asyncio.run", "tmp_path"):
        assert expected in text
    assert "connection.rollback.assert_called_once_with()" in text
    assert shop.pytest(REGION="eu", TZ="XXX-11") == 0
    shop.edit("service.py", "self._users.remove(key)", "pass")
    assert shop.pytest() == 1


def test_objects_generators_callables_and_changed_arguments(shop):
    shop.write({"things.py": OBJECTS})
    result = shop.generate("things.py", budgetExecutions=2000)
    assert (result.branch_coverage, result.skipped) == (1.0, [])
    assert result.mutation_score > 0.9
    tests = [node for node in ast.parse(shop.read(result)).body if isinstance(node, ast.FunctionDef)]
    assert all("assert" in ast.unparse(test) or "pytest.raises" in ast.unparse(test) for test in tests)
    shop.edit("things.py", "2 * number", "number")
    assert shop.pytest() == 1


def test_reported_coverage_is_that_of_coverage_py(shop):
    source = """
        import hashlib
        def check(key: str):
            if hashlib.md5(key.encode()).hexdigest() == '0':
                return 1
            return 2
    """
    shop.write({"gate.py": source})
    result = shop.generate("gate.py")
    for command in (["run", "--branch", "--include=gate.py", "-m", "pytest"], ["json"]):
        subprocess.run([sys.executable, "-m", "coverage", *command], cwd=shop.project, check=True, capture_output=True)
    totals = json.loads((shop.project / "coverage.json").read_bytes())["totals"]
    assert result.branch_coverage == totals["covered_branches"] / totals["num_branches"] == 0.5
    (gap,) = result.uncovered
    assert (gap.line, gap.function) == (3, "check")
    assert "hexdigest() == '0'" in gap.condition and gap.nearest_input.startswith("check(")


def test_time_chance_addresses_paths_and_set_order_are_never_pinned(shop):
    source = """
        import os, random, time, uuid
        from .calendar import year

        def stamp(): return time.strftime("%Y")
        def age(born: int): return year() - born
        def coin(): return random.choice(["heads", "tails"])
        def token(): return uuid.uuid1().hex
        def label(): return repr(object())
        def here(): return os.getcwd()
        def colours(): return list({"red", "blue"})
        def joined(): return "+".join({"red", "blue"})
    """
    calendar = "from datetime import datetime\ndef year(): return datetime.now().year"
    shop.write({"pkg/__init__.py": "", "pkg/unsteady.py": source, "pkg/calendar.py": calendar})
    text = shop.read(shop.generate("pkg/unsteady.py"))
    comparisons = [line.strip() for line in text.splitlines() if "==" in line]
    assert comparisons == ['assert sorted(colours()) == ["blue", "red"]']


def test_a_text_that_shows_a_set_inside_something_else_is_never_pinned(shop):
    """By chance, about one pair in eight has the same order under the hash seeds of both workers and both checks."""
    ways = [
        "return repr(_Tags(PAIR))",
        "return '%s, and then enough words to make it long' % (PAIR,)",
        'return f"{[frozenset(PAIR)]}"',
        "raise ValueError('no use for {}'.format({'kinds': PAIR}))",
    ]
    source = "import dataclasses\n@dataclasses.dataclass\nclass _Tags:\n    names: set\n"
    for number, way in enumerate(ways * 12):
        source += f"def show{number}():\n    {way}\n".replace("PAIR", f"{{'{number}', 'tag{number}'}}")
    source += "def table():\n    return str({'a': 1, 'b': [2, 3]})\n"
    shop.write({"tags.py": source})
    text = shop.read(shop.generate("tags.py"))
    assert "show47" in text and not re.search(r"'(tag)?\d", text)
    assert "{'a': 1, 'b': [2, 3]}" in text


def test_an_input_may_look_like_a_set(shop):
    shop.write({"sets.py": "def members(written: str):\n    return written.count(', ') + 1"})
    shop.generate("sets.py", candidates=["members(\"{'red', 'blue'}\")"], budgetExecutions=50)
    assert any("{'red', 'blue'}" in value for (value,) in rows(shop, "SELECT value FROM learned_values"))


def test_an_example_that_names_the_modules_own_file_is_passed_over(shop):
    shop.write(
        {"size.py": 'def size(name):\n    """\n    >>> size(__file__) > 0\n    True\n    """\n    return len(name)'}
    )
    assert "import size\n" in shop.read(shop.generate("size.py", budgetExecutions=100))


def test_a_warning_is_expected_only_around_the_call_that_gives_it(shop):
    source = """
        import warnings
        class Old:
            def __init__(self):
                self._count = 0
            def bump(self):
                warnings.warn("going away", DeprecationWarning)
                self._count += 1
            def state(self):
                if self._count:
                    return "used"
                return "new"
    """
    shop.write({"old.py": source})
    result = shop.generate("old.py")
    assert result.branch_coverage == 1.0
    assert "pytest.warns(DeprecationWarning" in shop.read(result)


def test_text_stays_text(shop):
    hostile = "\"\"\"'''\\\n{0}\u2028); import os #é"
    lines = ["def check(text: str):", f"  if text == {hostile!r}:", "    raise ValueError(text)"]
    shop.write({"echo.py": "\n".join([*lines, f"  return text + {hostile!r}"])})
    result = shop.generate("echo.py")
    assert (result.branch_coverage, result.mutation_score) == (1.0, 1.0)
    assert shop.pytest() == 0


def test_the_projects_fixtures_and_tests_are_reused(shop):
    files = {
        "vault.py": """
            import hashlib
            class Vault:
                def __init__(self, key: str):
                    if hashlib.sha256(key.encode()).hexdigest()[:8] != "41ef4bb0":
                        raise ValueError("wrong key")
                def size(self, depth: int):
                    if depth > 3:
                        return "deep"
                    return "shallow"
        """,
        "tests/conftest.py": """
            import pytest
            from vault import Vault
            @pytest.fixture
            def opened():
                return Vault("open sesame")
            @pytest.fixture(autouse=True)
            def only_under_pytest(request):
                return request.node
        """,
        "pytest.ini": "[pytest]\npythonpath = .",
    }
    shop.write(files)
    result = shop.generate("vault.py", candidates=["opened.size(77)"])
    assert result.branch_coverage == 1.0
    assert [candidate.kept for candidate in result.candidates] == [True]
    assert "(opened" in shop.read(result) and "sys.path" not in shop.read(result)


def test_the_same_seed_and_executions_give_the_same_file(shop):
    shop.write({"shipping.py": SHIPPING})
    cold = shop.forgetful_agent()
    first, second = (shop.generate("shipping.py", agentId=cold, seed=7, outputFile=f"test_{n}.py") for n in "ab")
    assert shop.read(first) == shop.read(second)


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_another_python_version_runs_the_worker(shop, version, tmp_path, monkeypatch):
    uv = shutil.which("uv") or pytest.skip("needs uv")
    from_pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    command = [uv, "venv", "--no-python-downloads", "--no-project", "-p", *(from_pyenv[-1:] or [version])]
    if subprocess.run([*command, tmp_path / "env"], capture_output=True).returncode:
        pytest.skip(f"needs Python {version}")
    python = tmp_path / "env/bin/python"
    subprocess.run([uv, "pip", "install", "-q", "--python", python, "pytest"], check=True)
    shop.write({"service.py": SERVICE})
    shop.app.settings = load_settings(shop.project, {"AQE_PYTHON": str(python)})
    assert shop.generate("service.py", budgetExecutions=1500).branch_coverage == 1.0


def test_a_value_whose_uses_form_a_loop_is_described_in_good_time(shop):
    chain = """
        def resolve(value, depth=0):
            if depth > 3:
                return "deep"
            if callable(value):
                return resolve(value(), depth + 1)
            if isinstance(value, list):
                return [resolve(item(), depth + 1) for item in value]
            if isinstance(value, dict):
                return resolve(value["next"](), depth + 1)
            return value
    """
    shop.write({"chain.py": chain})
    assert shop.generate("chain.py").branch_coverage == 1.0


def test_a_method_that_is_called_by_any_text_is_not_spelt_as_code(shop):
    source = """
        from typing import Protocol

        class Listener(Protocol):
            def close(self) -> None: ...

        def notify(listener: Listener, loud: bool):
            setattr(listener, "{last}" if loud else "last one", 1)
            return 2 if loud else 3
    """
    shop.write({"events.py": source})
    assert shop.generate("events.py", budgetExecutions=100).mutation_score > 0
    assert shop.pytest() == 0


@pytest.mark.parametrize(
    "ending",
    ['Box.__module__ = "store"', "import sys, types; sys.modules[__name__] = types.SimpleNamespace(Box=Box)"],
    ids=["relabelled class", "proxy module"],
)
def test_code_is_found_however_its_package_presents_it(shop, ending):
    source = f"""
        class Box:
            def size(self, n: int):
                if n > 3:
                    return 3
                return n
        {ending}
    """
    shop.write({"store/__init__.py": "from store.boxes import Box\n", "store/boxes.py": source})
    assert shop.generate("store/boxes.py", budgetExecutions=100).branch_coverage == 1.0
    assert shop.pytest() == 0


@pytest.mark.parametrize(
    "test",
    [
        "ROWS = [('k7Qx', 1)]\n@pytest.mark.parametrize('key, n', ROWS)\ndef test_it(key, n):\n    unlock(key)",
        "def test_it():\n    for key in ['k7Qx']:\n        assert unlock(key)",
        "class TestIt(unittest.TestCase):\n    rows = {'k7Qx': 1}\n    def test_it(self):\n"
        "        for key, n in self.rows.items():\n            with self.subTest(key):\n"
        "                self.assertEqual(unlock(key), n)",
    ],
    ids=["parametrised", "loop", "subtests"],
)
def test_the_rows_of_a_table_in_the_projects_tests_are_tried(shop, test):
    lock = f"""
        import zlib
        def unlock(key: str):
            if zlib.crc32(key.encode()) == {zlib.crc32(b"k7Qx")}:
                return 1
            return 0
    """
    shop.write({"lock.py": lock, "test_own.py": f"import pytest, unittest\nfrom lock import unlock\n{test}\n"})
    assert shop.generate("lock.py", budgetExecutions=40).branch_coverage == 1.0


def test_a_call_of_the_projects_code_stays_out_of_a_tables_rows(shop):
    checks = f"""
        import zlib
        from helpers import apply
        def check(key):
            '''
            >>> apply(check, "k7Qx")
            >>> apply(check, "p2Zr")
            '''
            if zlib.crc32(key.encode()) == {zlib.crc32(b"k7Qx")}:
                raise ValueError("refused")
            if zlib.crc32(key.encode()) == {zlib.crc32(b"p2Zr")}:
                raise ValueError("refused")
    """
    shop.write({"checks.py": checks, "helpers.py": "def apply(function, value):\n    return function(value)\n"})
    assert shop.generate("checks.py", budgetExecutions=2).tests == 2
    assert shop.pytest() == 0


def test_a_keyword_with_braces_stays_text(shop):
    source = """
        class Token:
            pass
        def announce(client):
            client.send(**{"{1}": Token()})
    """
    shop.write({"tokens.py": source})
    assert 'call_args.kwargs["{1}"]' in shop.read(shop.generate("tokens.py", budgetExecutions=20))
    assert shop.pytest() == 0


@pytest.mark.parametrize("mark", ["", "';'"])
def test_a_text_gets_the_number_of_fields_that_the_code_asks_for(shop, mark):
    shop.write(
        {"rows.py": f"def read(row: str):\n    if len(row.split({mark})) == 11:\n        return 1\n    return 0\n"}
    )
    assert shop.generate("rows.py", budgetExecutions=200).branch_coverage == 1.0


def test_the_one_option_that_a_condition_names_is_given_among_many(shop):
    options = [f"option_{number}" for number in range(40)]
    source = f"class Printer:\n    def __init__(self, {', '.join(f'{name}: int = 0' for name in options)}):\n"
    source += "".join(f"        self._{name} = {name}\n" for name in options)
    source += "    def mode(self):\n"
    source += "".join(f"        if self._{name} % 5 == 2:\n            return {name!r}\n" for name in options[::5])
    shop.write({"printer.py": source})
    assert shop.generate("printer.py", budgetExecutions=200).branch_coverage == 1.0


def test_each_pattern_of_a_table_gets_a_text_that_it_matches(shop):
    marks = "abcdefghijklmnopqrst"
    source = f"""
        import re
        _RULES = [(mark, re.compile(mark + r"<\\d{{3}}>$")) for mark in {marks!r}]
        def _kind(text):
            for at, (_, pattern) in enumerate(_RULES):
                if pattern.match(text):
                    return at
            return -1
        def describe(text: str):
            bit = 1 << _kind(text) + 1
    """
    checks = "".join(f"    if bit & {2 << at}:\n        return {at}\n" for at in range(len(marks)))
    shop.write({"rules.py": textwrap.dedent(source) + checks})
    assert shop.generate("rules.py", budgetExecutions=150).branch_coverage == 1.0
