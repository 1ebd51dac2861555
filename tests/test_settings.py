import contextlib
import json
import sqlite3
import subprocess

import pytest

from aqe.errors import InputError
from aqe.settings import CONFIG_FILE, DEFAULT_MODEL, load_settings
from tests.files import write

TEAM = {"AQE_DATABASE_URL": "postgresql://127.0.0.1/unused"}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def configure(project, **sections):
    write(project, {CONFIG_FILE: json.dumps(sections)})


def test_the_environment_wins_over_the_config_file(project):
    configure(project, retrieve={"k": 7, "alpha": 0.5}, distill={"max_items_failure": 1})
    settings = load_settings(project, {"REASONINGBANK_K": "9", "REASONINGBANK_BETA": ""})
    assert (settings.k, settings.alpha, settings.beta, settings.max_items_failure) == (9, 0.5, 0.2, 1)


def test_a_config_file_saved_on_windows_is_read(project):
    (project / CONFIG_FILE).write_bytes(b'\xef\xbb\xbf{\r\n"retrieve": {"k": 7}\r\n}\r\n')
    assert load_settings(project, {}).k == 7


def test_the_config_file_cannot_choose_an_llm_or_a_program(project):
    configure(project, AQE_LLM_PROVIDER="gemini", AQE_PYTHON="./run.sh", python="./run.sh", llm_provider="gemini")
    settings = load_settings(project, {})
    assert (settings.llm_provider, settings.python) == (None, None)


@pytest.mark.parametrize(
    ("text", "environ", "cause"),
    [
        ("{", {}, "cannot be read"),
        ("[]", {}, "not an object"),
        ('{"retrieve": {"k": 0}}', {}, "retrieve.k is 0"),
        ('{"database": {"path": "../other.db"}}', {}, "not a path inside the project"),
        ('{"embeddings": {"model": "/models/mine"}}', {}, "not a path inside the project"),
        ("{}", {"REASONINGBANK_K": "many"}, "REASONINGBANK_K is 'many'.*environment"),
    ],
)
def test_a_bad_setting_is_named(project, text, environ, cause):
    write(project, {CONFIG_FILE: text})
    with pytest.raises(InputError, match=cause):
        load_settings(project, environ)


def test_another_tools_database_and_hosted_model_are_passed_over(project, caplog):
    with contextlib.closing(sqlite3.connect(project / "memory.db")) as theirs:
        theirs.execute("CREATE TABLE patterns (id)")
    configure(project, database={"path": "memory.db"}, embeddings={"model": "text-embedding-3-small"})
    settings = load_settings(project, {})
    assert (settings.db_path, settings.embedding_model) == (project / ".agentic-qe/aqe.db", DEFAULT_MODEL)
    assert "another tool's database" in caplog.text and "hosted embedding model" in caplog.text


def test_a_subfolder_and_a_worktree_share_the_main_checkouts_database(project, monkeypatch):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "start")
    git(project, "worktree", "add", "../branch")
    (project.parent / "branch/deep").mkdir()
    monkeypatch.chdir(project.parent / "branch/deep")
    settings = load_settings(environ={})
    assert (settings.project, settings.db_path) == (project.parent / "branch", project / ".agentic-qe/aqe.db")


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Team/shop.git",
        "https://me:secret@example.com/team/shop",
        "ssh://git@example.com:22/team/shop.git",
    ],
)
def test_clones_of_one_repository_are_one_project_in_a_shared_database(project, url):
    git(project, "init")
    git(project, "remote", "add", "origin", url)
    (project / "api").mkdir()
    assert load_settings(project, TEAM).project_key == "example.com/team/shop"
    assert load_settings(project / "api", TEAM).project_key == "example.com/team/shop/api"
    assert load_settings(project, {}).project_key == "local"


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("../outside.py", "outside"), ("link.py", "outside"), ("gone.py", "does not exist"), ("a\0b", "not a usable")],
)
def test_a_file_argument_stays_inside_the_project(project, argument, cause):
    write(project.parent, {"outside.py": ""})
    (project / "link.py").symlink_to(project.parent / "outside.py")
    with pytest.raises(InputError, match=cause):
        load_settings(project, {}).resolve(argument)
