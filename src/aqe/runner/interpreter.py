"""Finding the interpreter that runs the user's code and tests."""

import os
import shutil
from pathlib import Path

from aqe.errors import ProjectError


def find_python(project: Path, chosen: str | None = None) -> Path:
    """`chosen` (AQE_PYTHON), else the project's virtual environment, else the active one, else PATH.

    Links are kept as they are: resolving a virtual environment's `python` would leave the environment.
    """
    if chosen:
        found = shutil.which(project / Path(chosen).expanduser() if os.sep in chosen else chosen)
        if found is None:
            raise ProjectError(f"AQE_PYTHON is {chosen!r}, which is not a program.", "Set it to a Python interpreter.")
        return Path(found).absolute()
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    for folder in (project / ".venv", project / "venv", *active):
        if (folder / "bin" / "python").exists():
            return folder / "bin" / "python"
    if found := shutil.which("python3"):
        return Path(found).absolute()
    raise ProjectError("No Python interpreter was found for the project.", "Create a .venv in it, or set AQE_PYTHON.")
