"""Each failure names its cause, and the next call works."""

import venv

from tests.client import in_memory, over_stdio


async def test_bad_calls_are_explained_and_the_next_one_works(shop):
    files = {
        "good.py": "def double(number: int):\n    return 2 * number",
        "syntax.py": "def f(:\n",
        "needy.py": "import absent_package\ndef f(): pass",
        "raising.py": "x = 1 / 0\ndef f(): pass",
        "eager.py": "open(__file__ + '.log', 'w')\ndef f(): pass",
        "empty.py": "",
        "my-script.py": "def f(): pass",
        "notes.txt": "text",
        "large.py": "#" * 2**21,
    }
    shop.write(files)
    (shop.project.parent / "outside.py").touch()
    (shop.project / "link.py").symlink_to(shop.project.parent / "outside.py")
    causes = [
        ({"targetFile": "absent.py"}, "absent.py"),
        ({"targetFile": "../outside.py"}, "outside"),
        ({"targetFile": "link.py"}, "outside"),
        ({"targetFile": "syntax.py"}, "syntax error in syntax.py, line 1"),
        ({"targetFile": "needy.py"}, "Install absent_package"),
        ({"targetFile": "raising.py"}, "ZeroDivisionError: division by zero (raising.py, line 1)"),
        ({"targetFile": "eager.py"}, "changes files outside"),
        ({"targetFile": "empty.py"}, "defines no function"),
        ({"targetFile": "my-script.py"}, "is no module name"),
        ({"targetFile": "notes.txt"}, "not a source file"),
        ({"targetFile": "large.py"}, "larger than 1 MB"),
        ({"targetFile": ""}, "targetFile"),
        ({"targetFile": 7}, "targetFile"),
        ({"targetFile": "good.py", "framework": "jest"}, "cannot test a Python file"),
        ({"targetFile": "good.py", "outputFile": "../test_x.py"}, "outside"),
        ({"targetFile": "good.py", "outputFile": "good.py"}, "will not be overwritten"),
        ({"targetFile": "good.py", "budgetSeconds": 0}, "budgetSeconds"),
    ]
    async with in_memory(shop.app) as mcp:
        for arguments, cause in causes:
            assert cause in await mcp.error("test_generate", **arguments)
        candidates = ["double(", "triple(1)", "double(None)", "double(21)", "double(21)"]
        result = await mcp.call("test_generate", targetFile="good.py", budgetExecutions=50, candidates=candidates)
    reasons = [candidate["reason"] for candidate in result["candidates"]]
    for reason, cause in zip(reasons, ["syntax error", "'triple'", "TypeError", "reached", "adds no"], strict=True):
        assert cause in reason
    assert not (shop.project / "eager.py.log").exists()


async def test_a_missing_pytest_is_named(shop):
    shop.write({"good.py": "def one():\n    return 1"})
    venv.create(shop.project / ".venv", symlinks=True)
    async with over_stdio(shop.project, AQE_PYTHON="") as mcp:
        assert "pytest is not installed" in await mcp.error("test_generate", targetFile="good.py")
