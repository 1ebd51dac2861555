"""`aqe.toml`: the project's own rules, kept in git."""

import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from aqe.errors import InputError

RULES_FILE = "aqe.toml"


def _folder(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("it must be a relative path inside the project")
    return str(path)


def _coverage(value: float) -> float:
    if 0 < value <= 1:
        raise ValueError(f"it is a percentage, so write {value * 100:g} for {value:.0%}")
    return value


Count = Annotated[int, Field(ge=0, strict=True)]
Percent = Annotated[float, Field(ge=0, le=100, strict=True)]
Coverage = Annotated[Percent, AfterValidator(_coverage)]


class _Section(BaseModel):
    # A misspelt threshold that was passed over would be a gate that silently checks nothing.
    model_config = ConfigDict(extra="forbid", frozen=True)


class SuiteRules(_Section):
    """`[tests]`. With no `folders`, the runner's own configuration decides where the tests are."""

    folders: tuple[Annotated[str, AfterValidator(_folder)], ...] = ()
    framework: Literal["pytest", "jest", "vitest"] | None = None
    timeout_seconds: float = Field(default=1800, gt=0, allow_inf_nan=False)


class GateRules(_Section):
    """`[gate]`. A threshold of None is not checked, and nor is a coverage of 0."""

    max_failed_tests: Count = 0
    min_line_coverage: Coverage = 80
    min_branch_coverage: Coverage = 0
    max_complexity: Count | None = None
    max_lint_findings: Count | None = None
    max_duplication: Percent | None = None
    max_weak_tests: Count | None = None
    max_flaky_tests: Count | None = None
    max_slowdown: Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)] | None = None


class NetworkRules(_Section):
    """`[network]`. The hosts that agents may reach beside loopback, in lower case."""

    hosts: tuple[Annotated[str, AfterValidator(str.lower)], ...] = ()


class Rules(_Section):
    tests: SuiteRules = SuiteRules()
    gate: GateRules = GateRules()
    network: NetworkRules = NetworkRules()


def read_rules(project: Path) -> Rules:
    """The project's rules, or the defaults where it has no `aqe.toml`."""
    try:
        return Rules.model_validate(tomllib.loads((project / RULES_FILE).read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return Rules()
    except (OSError, UnicodeDecodeError, RecursionError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{RULES_FILE} cannot be read: {error}.", "Save it as TOML in UTF-8.") from error
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        known = "; ".join(f"[{name}] {', '.join(type(section).model_fields)}" for name, section in Rules())
        raise InputError(f"{RULES_FILE} is not valid: {faults}.", f"Its settings are: {known}.") from error
