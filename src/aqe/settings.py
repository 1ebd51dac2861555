"""Every setting with its default, and where the project and its data are."""

import configparser
import contextlib
import json
import logging
import os
import re
import sqlite3
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, SecretStr, ValidationError

from aqe.errors import InputError

log = logging.getLogger(__name__)

CONFIG_FILE = ".reasoningbank.config.json"
DATA_FOLDER = ".agentic-qe"
DEFAULT_MODEL = "all-MiniLM-L6-v2"

_CONFIG_LIMIT = 2**20
_SECTIONS = ("database", "embeddings", "retrieve", "judge", "distill", "consolidate")
_HOSTED_MODEL = re.compile(r"(text-embedding|claude|voyage|gemini|embed-|openai/|mistral-embed|models/)", re.IGNORECASE)


def _setting(default: Any, variable: str | None = None, key: str | None = None, **limits: Any) -> Any:
    """A setting read from an environment variable, else from `section.name` in the config file."""
    sources: list[str | AliasPath] = [variable] if variable else []
    if key:
        sources.append(AliasPath(*key.split(".")))
    return Field(default, validation_alias=AliasChoices(*sources), **limits)


class Settings(BaseModel):
    """Made by `load_settings`. The environment wins over the project's config file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    project: Path
    db_path: Path
    database_url: SecretStr | None = _setting(None, "AQE_DATABASE_URL")
    backup_interval_hours: float = _setting(24, key="database.backup_interval_hours", ge=0)
    python: str | None = _setting(None, "AQE_PYTHON")
    token: SecretStr | None = _setting(None, "AQE_TOKEN")
    rate_limit: int = _setting(500, "AQE_RATE_LIMIT", ge=1)

    embedding_model: str = _setting(DEFAULT_MODEL, "AQE_EMBEDDING_MODEL", "embeddings.model")
    embedding_cache_size: int = _setting(1000, key="embeddings.cache_size", ge=0)

    reasoning_enabled: bool = _setting(True, "REASONINGBANK_ENABLED")
    k: int = _setting(3, "REASONINGBANK_K", "retrieve.k", ge=1, le=100)
    min_confidence: float = _setting(0.5, "REASONINGBANK_MIN_CONFIDENCE", ge=0, le=1)
    min_score: float = _setting(0, key="retrieve.min_score", ge=0)
    recency_half_life_days: float = _setting(
        7, "REASONINGBANK_RECENCY_HALFLIFE", "retrieve.recency_half_life_days", gt=0
    )
    alpha: float = _setting(0.7, "REASONINGBANK_ALPHA", "retrieve.alpha", ge=0)
    beta: float = _setting(0.2, "REASONINGBANK_BETA", "retrieve.beta", ge=0)
    gamma: float = _setting(0.1, "REASONINGBANK_GAMMA", "retrieve.gamma", ge=0)
    delta: float = _setting(0.3, "REASONINGBANK_DELTA", "retrieve.delta", ge=0)

    llm_provider: Literal["anthropic", "openrouter", "gemini"] | None = _setting(None, "AQE_LLM_PROVIDER")
    judge_model: str | None = _setting(None, key="judge.model")
    judge_temperature: float = _setting(0, key="judge.temperature", ge=0, le=2)
    judge_max_tokens: int = _setting(512, key="judge.max_tokens", ge=1)
    distill_model: str | None = _setting(None, key="distill.model")
    distill_temperature: float = _setting(0.3, key="distill.temperature", ge=0, le=2)
    distill_max_tokens: int = _setting(2048, key="distill.max_tokens", ge=1)
    confidence_prior_success: float = _setting(0.8, key="distill.confidence_prior_success", ge=0, le=1)
    confidence_prior_failure: float = _setting(0.6, key="distill.confidence_prior_failure", ge=0, le=1)
    max_items_success: int = _setting(3, key="distill.max_items_success", ge=0)
    max_items_failure: int = _setting(2, key="distill.max_items_failure", ge=0)

    consolidate_interval_hours: float = _setting(24, key="consolidate.interval_hours", ge=0)
    similarity_threshold: float = _setting(0.95, key="consolidate.similarity_threshold", ge=0, le=1)
    min_usage_to_keep: int = _setting(2, key="consolidate.min_usage_to_keep", ge=0)

    @cached_property
    def user_data(self) -> Path:
        """This user's own folder, outside every project."""
        import platformdirs

        return platformdirs.user_data_path("agentic-qe")

    @cached_property
    def project_key(self) -> str:
        """What sets this project's rows apart in a database that other projects may share.

        A project's own database needs no more than a constant, which survives moving the folder. In a shared one,
        clones of one repository are one project.
        """
        home = main_checkout(self.project)
        if self.database_url is None and self.db_path.is_relative_to(home):
            return "local"
        return _origin(home) or str(home)

    def resolve(self, argument: str | Path, *, must_exist: bool = True) -> Path:
        """A file argument as an absolute path with links followed, refused unless it lies inside the project."""
        try:
            path = (self.project / argument).resolve()
            exists = path.exists()
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{str(argument)[:200]!r} is not a usable path.", "Check its spelling.") from error
        if not path.is_relative_to(self.project):
            raise InputError(
                f"{argument} is outside the project ({self.project}).",
                "Give a path inside it, or set AQE_PROJECT_DIR to the folder that holds the file.",
            )
        if must_exist and not exists:
            raise InputError(f"{argument} does not exist.", f"Give a path relative to the project ({self.project}).")
        return path

    def relative(self, path: Path) -> str:
        """A path inside the project, as results show it."""
        return path.relative_to(self.project).as_posix()


def load_settings(project: str | Path | None = None, environ: Mapping[str, str] | None = None) -> Settings:
    """Read the environment (`os.environ` unless given) and the project's config file. Nothing is written."""
    variables = {
        name: value
        for name, value in (os.environ if environ is None else environ).items()
        if value and name.startswith(("AQE_", "REASONINGBANK_", "CLAUDE_PROJECT_DIR"))
    }
    root = find_project(project or variables.get("AQE_PROJECT_DIR") or variables.get("CLAUDE_PROJECT_DIR"))
    config = _read_config(root / CONFIG_FILE)
    config["embeddings"]["model"] = _configured_model(root, config["embeddings"])
    if chosen := variables.get("AQE_DB_PATH"):
        db_path = (root / Path(chosen).expanduser()).resolve()
    else:
        db_path = _configured_database(root, config["database"]) or main_checkout(root) / DATA_FOLDER / "aqe.db"
    try:
        return Settings.model_validate({**config, **variables, "project": root, "db_path": db_path})
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))
        where = "the environment" if name in variables else CONFIG_FILE
        raise InputError(f"{name} is {fault['input']!r}: {fault['msg']}.", f"Correct it in {where}.") from None


def find_project(chosen: str | Path | None = None) -> Path:
    if chosen:
        root = Path(chosen).expanduser().resolve()
        if not root.is_dir():
            raise InputError(f"The project {root} is not a folder.", "Set AQE_PROJECT_DIR to the project's root.")
        return root
    here = Path.cwd().resolve()
    marked = (
        folder for folder in (here, *here.parents) if (folder / DATA_FOLDER).is_dir() or (folder / ".git").exists()
    )
    return next(marked, here)


def main_checkout(project: Path) -> Path:
    """The checkout that a git worktree belongs to; any other project is its own."""
    try:
        git_dir = project / (project / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        common = (git_dir / (git_dir / "commondir").read_text(encoding="utf-8").strip()).resolve()
    except (OSError, ValueError):
        return project
    return common.parent if common.name == ".git" else project


def _origin(project: Path) -> str | None:
    """`host/owner/name` of the repository, the same over SSH and HTTPS, with the project's folder inside it."""
    top = next((folder for folder in (project, *project.parents) if (folder / ".git").is_dir()), None)
    if top is None:
        return None
    config = configparser.ConfigParser(strict=False, interpolation=None, allow_no_value=True)
    with contextlib.suppress(configparser.Error, UnicodeError):
        config.read(top / ".git" / "config", encoding="utf-8")
    url = config.get('remote "origin"', "url", fallback=None)
    if not url:
        return None
    address = re.sub(r"^([^/]*):(\d+/)?", r"\1/", re.sub(r"^(\w+://)?([^/]*@)?", "", url))
    return "/".join([address.rstrip("/").removesuffix(".git").lower(), *project.relative_to(top).parts])


def _read_config(path: Path) -> dict[str, dict[str, Any]]:
    content: Any = {}
    if path.is_file():
        if path.stat().st_size > _CONFIG_LIMIT:
            raise InputError(f"{path} is larger than 1 MB.", "Remove what is not a setting.")
        try:
            content = json.loads(path.read_text(encoding="utf-8-sig").strip() or "{}")
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path} cannot be read: {error}.", "Save it as JSON in UTF-8.") from None
    if not isinstance(content, dict) or not all(isinstance(content.get(name, {}), dict) for name in _SECTIONS):
        raise InputError(f"{path} is not an object of sections.", 'Write it like {"retrieve": {"k": 5}}.')
    return {name: content.get(name, {}) for name in _SECTIONS}


def _inside(project: Path, value: object, key: str) -> Path:
    """The config file arrives with a repository, so it may not point at the rest of the machine."""
    if isinstance(value, str) and "\0" not in value and not value.startswith("~"):
        path = (project / value).resolve()
        if path.is_relative_to(project):
            return path
    raise InputError(
        f"{key} in {CONFIG_FILE} is {value!r}, which is not a path inside the project.",
        "Change it, or use AQE_DB_PATH or AQE_EMBEDDING_MODEL for a place outside.",
    )


def _configured_database(project: Path, section: Mapping[str, Any]) -> Path | None:
    if not section.get("path"):
        return None
    path = _inside(project, section["path"], "database.path")
    if ".swarm" in path.relative_to(project).parts or _holds_other_tables(path):
        log.warning("%s names another tool's database, %s. It is left alone; see `aqe db import`.", CONFIG_FILE, path)
        return None
    return path


def _holds_other_tables(path: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error:
        return False
    return bool(tables) and "aqe_version" not in tables


def _configured_model(project: Path, section: Mapping[str, Any]) -> str:
    model = str(section.get("model") or DEFAULT_MODEL)
    if _HOSTED_MODEL.match(model) and not (project / model).is_dir():
        log.warning("%s names the hosted embedding model %s. The local default is used.", CONFIG_FILE, model)
        return DEFAULT_MODEL
    if model.startswith((".", "/", "~")) or (project / model).is_dir():
        return str(_inside(project, model, "embeddings.model"))
    return model
