"""Finding Node.js, and the JavaScript tools that a project has installed."""

import json
import re
import shutil
from pathlib import Path
from typing import Any, Literal

from aqe.errors import ProjectError

JsFramework = Literal["jest", "vitest"]
_FRAMEWORKS: tuple[JsFramework, ...] = ("vitest", "jest")


def find_node() -> Path:
    if found := shutil.which("node"):
        return Path(found)
    raise ProjectError("Node.js was not found on PATH.", "Install it to work on JavaScript and TypeScript.")


def detect_js_framework(folder: Path) -> JsFramework | None:
    """The runner that the package in `folder` names: in its test script, a configuration file or its dependencies."""
    manifest = _manifest(folder)
    script = str(manifest.get("scripts", {}).get("test", ""))
    needs = {**manifest.get("dependencies", {}), **manifest.get("devDependencies", {})}
    named = [
        *(name for name in _FRAMEWORKS if re.search(rf"\b{name}\b", script)),
        *(name for name in _FRAMEWORKS if name in manifest or any(folder.glob(f"{name}.config.*"))),
        *(name for name in _FRAMEWORKS if name in needs),
    ]
    return named[0] if named else None


def find_package(folder: Path, name: str) -> Path | None:
    """Where Node would load a package from, for code in `folder`."""
    places = (parent / "node_modules" / name for parent in (folder, *folder.parents))
    return next((place for place in places if (place / "package.json").is_file()), None)


def package_command(folder: Path, name: str) -> list[str]:
    """The command that starts an installed package's program. `npx` is avoided, since it downloads what is missing."""
    package = find_package(folder, name)
    if package is None:
        raise ProjectError(f"{name} is not installed in {folder}.", "Install the project's packages (`npm install`).")
    program = _manifest(package)["bin"]
    return [str(find_node()), str(package / (program if isinstance(program, str) else program[name]))]


def package_version(folder: Path, name: str) -> str:
    """The version of a package that is known to be installed."""
    package = find_package(folder, name)
    assert package is not None
    return str(_manifest(package)["version"])


def uses_es_modules(script: Path) -> bool:
    """Whether Node takes the file for an ES module, going by its ending and its package."""
    if script.suffix in (".mjs", ".cjs"):
        return script.suffix == ".mjs"
    package = next((folder for folder in script.parents if (folder / "package.json").is_file()), None)
    return package is not None and _manifest(package).get("type") == "module"


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / "package.json"
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise ProjectError(f"{path} cannot be read: {error}.", "Make it a JSON object in UTF-8.") from error
