import pytest

CART, NAMES = "tests/test_cart.py", "tests/test_names.py"


def affected(repo):
    return sorted(repo.run("regression-risk-analyzer")["tests"])


def test_finds_the_tests_behind_a_change_and_ranks_untested_code_first(shop):
    clean = shop.run("regression-risk-analyzer")
    assert (clean["changedFiles"], clean["files"], clean["tests"]) == (0, [], [])

    shop.edit("shop/prices.py", "100", "200")
    shop.write({"shop/tax.py": "def tax(x):\n    if x > 1 and x < 9:\n        return 1\n    return 0\n"})
    result = shop.run("regression-risk-analyzer")
    assert result["tests"] == [CART]
    assert [(file["file"], file["untested"]) for file in result["files"]] == [
        ("shop/tax.py", True),
        ("shop/prices.py", False),
    ]


@pytest.mark.parametrize(
    "loads",
    [
        "import shop.prices as p",
        "from shop import (\n    names,  # (first)\n    prices,\n)",
        "from shop import names, \\\n    prices",
        "def later():\n    from shop.cart import checkout",
        "from unittest import mock\nmock.patch('shop.prices.discount')",
        "import importlib\nimportlib.import_module('shop.' + 'prices')",
        "import subprocess",
        "from helpers import *",
        "SCRIPT = ROOT / 'prices.py'",
        "import shop.prices\ndef broken(:",
    ],
)
def test_every_way_of_loading_a_module_selects_the_test(shop, loads):
    shop.commit({"tests/test_other.py": loads, "tests/helpers.py": "from shop.prices import discount\n"})
    shop.edit("shop/prices.py", "100", "200")
    assert affected(shop) == [CART, "tests/test_other.py"]


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ({}, {"shop/rates.csv": "1"}),
        ({}, {"pyproject.toml": ""}),
        ({}, {"shop/__init__.py": "x = 1"}),
        ({}, {"tests/conftest.py": ""}),
        ({"conftest.py": "import plugin", "plugin.py": ""}, {"plugin.py": "x = 1"}),
        ({"pytest.ini": "[pytest]\naddopts = -p plugin", "plugin.py": ""}, {"plugin.py": "x = 1"}),
    ],
)
def test_when_unsure_it_selects_everything(shop, before, change):
    shop.commit(before | {"README.md": ""})
    shop.write(change)
    assert affected(shop) == [CART, NAMES]


def test_prose_selects_nothing_and_a_deleted_module_selects_what_imported_it(shop):
    shop.write({"README.md": "Words", "docs/guide.rst": "More words"})
    assert affected(shop) == []
    shop.git("mv", "shop/names.py", "shop/näme s.py")
    assert affected(shop) == [NAMES]


def test_a_link_that_no_import_shows_is_learned_from_a_failure(shop):
    reader = (
        "import glob\ndef test_style():\n    assert all('TODO' not in open(f).read() for f in glob.glob('shop/n*'))\n"
    )
    shop.commit({"tests/test_style.py": reader})
    shop.run("test-executor")
    shop.edit("shop/names.py", "def initials", "# TODO\ndef initials")
    assert affected(shop) == [NAMES]
    shop.run("test-executor")
    result = shop.run("regression-risk-analyzer")
    assert result["tests"] == ["tests/test_style.py", NAMES]
    assert "a change of it has broken tests/test_style.py" in result["files"][0]["reasons"]


def test_javascript_imports_are_followed_and_an_alias_is_assumed_to_load_anything(web):
    web.commit({"test/alias.test.js": 'import { x } from "@/anything";\n'})
    web.edit(f"src/prices.{web.ending}", "100", "200")
    assert affected(web) == ["test/alias.test.js", f"test/prices.test.{web.ending}"]
