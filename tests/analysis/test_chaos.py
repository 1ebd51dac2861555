from tests.analysis.manual import run_example

STORE = """
import logging
import socket


def save(path):
    try:
        path.write_text("order")
    except OSError:
        pass


def ask(address):
    with socket.create_connection(address, timeout=None) as connection:
        connection.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        return connection.recv(4)
"""
TESTS = """
import store


def test_save(tmp_path):
    store.save(tmp_path / "order")


def test_ask():
    assert store.ask(("127.0.0.1", PORT)) == b"HTTP"
"""


def test_hangs_and_swallowed_errors_are_found_and_tried_first_next_time(repo, serve):
    port = serve(lambda request: (200, {}, "")).rpartition(":")[2]
    repo.commit({"store.py": STORE, "tests/test_store.py": TESTS.replace("PORT", port)})
    first = repo.run("chaos-engineer", hangSeconds=0.5)
    assert [(f["rule"], f["line"]) for f in first["findings"]] == [("hang", 15), ("swallowed-error", 7)]
    assert (first["experiments"][0]["fault"], first["experiments"][0]["outcome"]) == ("connection-refused", "raised")
    assert run_example("chaos-engineer") == 1

    repo.edit("store.py", "pass", "logging.exception('Not saved')")
    repo.edit("store.py", "timeout=None", "timeout=5")
    mended = repo.run("chaos-engineer", experiments=2)
    outcomes = [(trial["fault"], trial["outcome"]) for trial in mended["experiments"]]
    assert mended["ok"] and outcomes == [("file-error", "reported"), ("network-stall", "raised")]


def test_an_error_that_the_test_catches_was_not_swallowed(repo):
    test = "import contextlib, notes\ndef test_it():\n    with contextlib.suppress(OSError):\n        notes.read()\n"
    repo.commit({"notes.py": "def read():\n    open(__file__).close()\n", "test_notes.py": test})
    assert [trial["outcome"] for trial in repo.run("chaos-engineer")["experiments"]] == ["raised", "unaffected"]


def test_a_deadline_that_a_slow_file_breaks_is_found(repo):
    lease = "from time import monotonic\ndef renew():\n    began = monotonic()\n    open(__file__).close()\n"
    test = "import lease\ndef test_it():\n    assert lease.renew()\n"
    repo.commit({"lease.py": lease + "    return monotonic() - began < 1\n", "test_lease.py": test})
    assert [(f["rule"], f["line"]) for f in repo.run("chaos-engineer")["findings"]] == [("timing-dependence", 4)]


def test_timing_by_the_wall_clock_is_found(repo):
    timer = "from time import time\n\n\ndef elapsed():\n    began = time()\n    return time() - began\n"
    repo.commit({"timer.py": timer, "test_timer.py": "import timer\ndef test_it():\n    assert timer.elapsed() >= 0\n"})
    found = repo.run("chaos-engineer", experiments=1)["findings"]
    assert [(f["rule"], f["file"], f["line"]) for f in found] == [("clock-dependence", "timer.py", 5)]
