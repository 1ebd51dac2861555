import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqe.reasoning import console
from aqe.reasoning.faults import kind_of
from tests.client import in_memory
from tests.files import write
from tests.node_packages import node_modules  # noqa: F401
from tests.stores import rows


def ran(command, output, failed=False):
    event = {"tool_name": "Bash", "tool_input": {"command": command}}
    if failed:
        return {**event, "hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{output}"}
    return {**event, "hook_event_name": "PostToolUse", "tool_response": {"stdout": output, "stderr": ""}}


def really_ran(project, *command):
    environ = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, cwd=project, env=environ, capture_output=True, encoding="utf-8")
    return ran(" ".join(map(str, command)), done.stdout + done.stderr, done.returncode != 0)


def red(message, test="tests/test_a.py::test_a", command="pytest"):
    return ran(command, f"FAILED {test} - {message}\n1 failed in 0.1s", failed=True)


def green(command="pytest"):
    return ran(command, "3 passed in 0.1s")


def edit(old, new, file="src/a.py"):
    change = {"file_path": str(file), "old_string": old, "new_string": new}
    return {"hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": change}


def send(client, *events, session="one"):
    """The context that the last event got, once everything has been recorded."""
    for event in events:
        answer = client.hook_event(session_id=session, **event).hook_specific_output
        client.app.bank.recording.drain(30)
    return answer.additional_context if answer else ""


def lessons(client):
    return [each.pattern for each in client.list_patterns(type="reasoning_memory").patterns]


MISSING = "KeyError: 'email'"
FIX = edit("user['email']", "user.get('email')")


def test_a_real_pytest_fault_comes_back_with_its_fix_in_another_file(store, project):
    source = "from datetime import *\ndef test_{0}():\n    assert datetime({1}, 1, 1, tzinfo=UTC) < datetime.now()\n"
    write(
        project, {"test_licence.py": source.format("licence", 2020), "test_auction.py": source.format("auction", 2001)}
    )
    pytest_ = (sys.executable, "-m", "pytest", "-p", "no:hypothesispytest")
    assert send(store, really_ran(project, *pytest_, "test_licence.py")) == ""
    write(project, {"test_licence.py": source.format("licence", 2020).replace("now()", "now(UTC)")})
    send(
        store, edit("now()", "now(UTC)", project / "test_licence.py"), really_ran(project, *pytest_, "test_licence.py")
    )

    notes = send(store, really_ran(project, *pytest_, "-q", "--tb=short"), session="next week")
    assert "> Fixed by: in test_licence.py, `now()` became `now(UTC)`" in notes
    assert rows(store, "SELECT count(*) FROM test_history") == [(2,)]


@pytest.mark.parametrize("runner", [("jest",), ("vitest", "run", "--globals")], ids=["jest", "vitest"])
def test_real_javascript_runners_are_read(project, node_modules, runner):  # noqa: F811
    tests = """
        describe('cart', () => {
          test('city', () => { expect(({}).address.city).toBe('x'); });
          test('sum', () => { expect(0.1 + 0.2).toBe(0.3); });
          test('fine', () => {});
        });"""
    write(project, {"package.json": "{}", "cart.test.js": tests})
    report = console.read(really_ran(project, node_modules / ".bin" / runner[0], *runner[1:])["error"])
    assert (report.runner, report.tests_passed) == (runner[0], False)
    assert [(fault.test, fault.kind) for fault in report.faults] == [
        ("cart.test.js::cart > city", "typeerror: cannot read properties of undefined reading"),
        ("cart.test.js::cart > sum", "assertion: rounding error"),
    ]


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("KeyError: 'email'", "KeyError: 7", True),
        ("TypeError: items.map is not a function", "TypeError: byId.filter is not a function", True),
        (
            "TypeError: f() missing 1 required positional argument: 'a'",
            "TypeError: A.go() missing 1 required positional argument: 'b'",
            True,
        ),
        ("assert 4 == 5", "AssertionError: 21 != 20", True),
        ("assert 4 == 5", "assert 4 == 40", False),
        (
            "AttributeError: 'NoneType' object has no attribute 'a'",
            "AttributeError: 'dict' object has no attribute 'a'",
            False,
        ),
    ],
)
def test_faults_are_of_a_kind_whatever_their_names_and_values(first, second, alike):
    assert (kind_of(first) == kind_of(second)) == alike


@given(
    st.lists(
        st.sampled_from(
            [
                "assert ",
                " == ",
                "[",
                "1e999",
                "'",
                "E   ",
                "FAILED a.py::b - ",
                "\n",
                "___ b ___",
                "  ● x",
                "1 failed in 1s",
                "Error: ",
                "9" * 400,
            ]
        )
    ).map("".join)
)
def test_any_output_can_be_read(output):
    assert all(isinstance(fault.kind, str) for fault in console.read(output).faults)


def test_a_lesson_has_what_did_not_work_and_what_did(client):
    send(
        client,
        red(MISSING),
        edit("user = {}", "user = dict()"),
        red(MISSING),
        edit("a", "b", "README.md"),
        FIX,
        green(),
    )
    assert lessons(client) == [
        f"Symptom: {MISSING}\n"
        "Fixed by: in src/a.py, `user['email']` became `user.get('email')`\n"
        "Did not fix it: in src/a.py, `user = {}` became `user = dict()`"
    ]


def test_a_command_can_be_the_fix_and_a_piped_run_is_still_red(client):
    piped = ran(
        "pytest 2>&1 | tail -3", "ERROR tests/test_a.py - ModuleNotFoundError: No module named 'yaml'\n1 error in 0.1s"
    )
    send(client, piped, ran("ls", "a"), ran("pip install pyyaml", "Installed"), green())
    assert "Fixed by: ran `pip install pyyaml`" in send(client, piped)


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([FIX, green()], id="never red"),
        pytest.param([red(MISSING), green()], id="flaky"),
        pytest.param([red(MISSING), FIX, green("pytest tests/test_other.py")], id="another file passed"),
        pytest.param([red(MISSING), FIX, green("pytest -k 'not test_a'")], id="deselected"),
        pytest.param([red(MISSING), FIX, ran("npm test", "Tests:       1 passed, 1 total")], id="another runner"),
        pytest.param([red(MISSING), FIX, green("cat old.log")], id="an old log"),
        pytest.param([red(MISSING), edit("def test_a", "@pytest.mark.skip\ndef test_a"), green()], id="skipped"),
        pytest.param(
            [red(MISSING), edit("def test_a():\n    assert f()", "", "tests/test_a.py"), green()], id="deleted"
        ),
        pytest.param(
            [red("NameError: name 'slug' is not defined"), edit("", "def slug(): ..."), green()], id="test first"
        ),
        pytest.param([red(MISSING), edit("", "\n".join(f"x{n} = 1" for n in range(60))), green()], id="a rewrite"),
    ],
)
def test_what_shows_no_cure_teaches_nothing(client, events):
    send(client, *events)
    assert lessons(client) == []


def test_sessions_do_not_mix(client):
    send(client, red(MISSING))
    send(client, FIX, green(), session="another")
    assert lessons(client) == []


def test_following_a_note_credits_it_and_adds_no_copy(client):
    send(client, red(MISSING), FIX, green())
    same_fix = edit("row['zone']", "row.get('zone')", "src/b.py")
    send(client, red("KeyError: 'zone'", "tests/test_b.py::test_b"), same_fix, green())
    assert rows(client, "SELECT usage_count, confidence > 0.8 FROM patterns") == [(1, True)]
    send(client, *[red("KeyError: 'zone'"), same_fix] * 3)
    assert send(client, red("KeyError: 'zone'")) and not send(client, red("KeyError: 'zone'"))


def test_a_plain_assertion_recalls_only_its_own_test(client):
    send(client, red("assert 12 == 40"), FIX, green())
    assert send(client, red("assert 7 == 31")) and not send(client, red("assert 3 == 90", "tests/test_b.py::test_b"))


def test_prompts_subagents_and_failed_commands_recall_only_what_is_on_the_point(client):
    client.store_pattern("When the dev server says EADDRINUSE, stop the old one with make stop")
    client.store_pattern("Reviews here must check that migrations can be rolled back", agent_id="reviewer")

    def prompt(text):
        return send(client, {"hook_event_name": "UserPromptSubmit", "prompt": text})

    assert "rolled back" in prompt("Review this migration: can it be rolled back?")
    assert prompt("Rename the helper and update its callers") == prompt("yes") == ""
    assert "make stop" in send(
        client, ran("npm start", "Error: listen EADDRINUSE: address already in use :::3000", True)
    )
    assert send(client, ran("grep -r EADDRINUSE .", "log: Error: listen EADDRINUSE")) == ""
    starts = [
        send(client, {"hook_event_name": "SubagentStart", "agent_type": name}) for name in ("reviewer", "Explore")
    ]
    assert "rolled back" in starts[0] and starts[1] == ""


async def test_the_tool_takes_fields_as_claude_code_sends_them(app):
    async with in_memory(app) as mcp:
        for event in (red(MISSING), FIX, green(), green(), red(MISSING)):
            texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in event.items()}
            result = await mcp.client.call_tool(
                "hook_event", {"is_interrupt": "false", "tool_response": "", "new": 1, **texts}
            )
            app.bank.recording.drain(30)
        odd = await mcp.client.call_tool("hook_event", {"hook_event_name": 7, "tool_input": [None]})
    answer = json.loads(result.content[0].text)["hookSpecificOutput"]
    assert answer["hookEventName"] == "PostToolUseFailure" and "user.get" in answer["additionalContext"]
    assert (odd.is_error, odd.content[0].text) == (False, "{}")


def test_the_command_learns_across_processes_and_never_fails(aqe):
    answers = [aqe("hook", stdin=json.dumps(event)).stdout for event in (red(MISSING), FIX, green(), red(MISSING))]
    assert (
        answers[:3] == ["{}\n"] * 3 and "user.get" in json.loads(answers[3])["hookSpecificOutput"]["additionalContext"]
    )
    assert aqe("hook", "--unknown", stdin="not json").stdout == ""


def test_a_locked_store_still_answers_and_records_once_it_is_free(client, project):
    send(client, red(MISSING), FIX, green())
    with closing(sqlite3.connect(project / ".agentic-qe" / "aqe.db")) as holder:
        holder.execute("BEGIN IMMEDIATE")
        for event in (red("IndexError: list index out of range"), edit("[1]", "[-1]"), green()):
            client.hook_event(**event)
        assert "user.get" in client.hook_event(**red(MISSING)).hook_specific_output.additional_context
    client.app.bank.recording.drain(30)
    assert len(lessons(client)) == 2


def test_a_corrupt_store_gives_an_empty_answer(client, project):
    write(project, {".agentic-qe/aqe.db": "not a database" * 100})
    assert (
        send(client, red(MISSING))
        == send(client, {"hook_event_name": "UserPromptSubmit", "prompt": "fix the email key error"})
        == ""
    )
