"""Real modules to generate tests for: an environment that has them, and a scratch project for each."""

import json
import re
import shutil
import statistics
import subprocess
import tarfile
from pathlib import Path

DATA = Path(__file__).with_name("data")


def listed(*files):
    return [entry for file in files for entry in json.loads(Path(file).read_bytes())]


def environment(folder, entries, python, *more):
    """A virtual environment with the listed distributions. An existing one is brought up to date."""
    wanted = sorted({f"{entry['distribution']}=={entry['version']}" for entry in entries})
    subprocess.run(["uv", "venv", "-q", "--no-project", "--allow-existing", "--python", python, folder], check=True)
    interpreter = folder / "bin" / "python"
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", interpreter]
    subprocess.run([*install, "pytest", "coverage", *wanted, *more], check=True)
    return interpreter


def lay_out(module, interpreter, project):
    """Copy the module's package into a new project, and return the module's path there."""
    (packages,) = interpreter.parent.parent.glob("lib/python3*/site-packages")
    source = packages / f"{module.replace('.', '/')}.py"
    source = source if source.exists() else source.with_suffix("") / "__init__.py"
    name = source.relative_to(packages)
    top = packages / name.parts[0]
    project.mkdir(parents=True, exist_ok=True)
    if top.is_dir():
        shutil.copytree(top, project / top.name, ignore=shutil.ignore_patterns("tests", "test"), dirs_exist_ok=True)
    else:
        shutil.copy(top, project)
    (project / "pytest.ini").write_text("[pytest]\npythonpath = .\n", encoding="utf-8")
    return name.as_posix()


def published_tests(entry, folder):
    """The folder of the test files in a distribution's source archive, which is downloaded once."""
    release = folder / f"{entry['distribution']}-{entry['version']}"
    if not (tests := release / "tests").exists():
        download = ["uv", "tool", "run", "-q", "pip", "download", "-q", "--no-deps", "--dest", release, "--no-binary"]
        subprocess.run([*download, entry["distribution"], f"{entry['distribution']}=={entry['version']}"], check=True)
        with tarfile.open(next(release.glob("*.tar.gz"))) as archive:
            tests.mkdir()
            for member in archive:
                if member.isfile() and re.search(r"/(test\w*|\w+_test)\.py$", member.name):
                    name = re.sub(r"\W", "_", member.name.partition("/")[2].removesuffix(".py"))
                    (tests / f"test_{name}.py").write_bytes(archive.extractfile(member).read())
    return tests


def interval(values):
    """The mean, with a 95% interval."""
    spread = 1.96 * statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else 0
    return f"{statistics.fmean(values):.3f} ± {spread:.3f}"
