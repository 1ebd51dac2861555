"""Node, the packages that the generator itself needs, and how to start Node under guard."""

import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from aqe.errors import ProjectError, UnavailableError
from aqe.runner.control import Control
from aqe.runner.node import find_node
from aqe.runner.process import run
from aqe.testgen.environment import guarded_environment
from aqe.testgen.workers import Launch

PACKAGES = {"expect": "30.2.0", "jest-mock": "30.2.0", "prettier": "3.6.2", "typescript": "5.9.3"}
OLDEST_NODE, STABLE_PERMISSIONS = (20, 19), (22, 13)
INSTALL_SECONDS = 300
FENCE = Path(__file__).with_name("worker") / "fence.cjs"


def installed(packages: Mapping[str, str], control: Control) -> Path:
    """A `node_modules` folder with these packages. They are fetched once, into the user's cache."""
    manifest = json.dumps({"private": True, "dependencies": packages})
    folder = user_cache_path("aqe") / f"node-{hashlib.sha256(manifest.encode()).hexdigest()[:12]}"
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "installed").exists():
                (folder / "package.json").write_text(manifest, encoding="utf-8")
                _install(folder, ", ".join(packages), control)
                (folder / "installed").touch()
    return folder / "node_modules"


def _install(folder: Path, names: str, control: Control) -> None:
    remedy = f"Check that `npm install` works in {folder}, then call again."
    if not (npm := shutil.which("npm")):
        raise UnavailableError(f"npm, which fetches {names} on first use, was not found on PATH.", "Install it.")
    control.progress(0, None, f"fetching {names}")
    command = [npm, "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    done = run(command, cwd=folder, timeout=INSTALL_SECONDS, control=control)
    if done.code:
        raise UnavailableError(f"npm could not fetch {names}: {done.stderr.strip()[-400:]}", remedy)


@dataclass(frozen=True)
class NodeJs:
    program: str
    version: tuple[int, ...]

    @classmethod
    def find(cls, folder: Path, control: Control) -> "NodeJs":
        """The real program, since what is on PATH may be a version manager's script."""
        question = "JSON.stringify([process.execPath, process.versions.node])"
        done = run([find_node(), "-p", question], cwd=folder, timeout=30, control=control)
        if done.code:
            raise ProjectError(f"Node.js does not start: {done.stderr.strip()[-300:]}", "Check its installation.")
        program, version = json.loads(done.stdout)
        node = cls(program, tuple(map(int, version.split(".")[:2])))
        if node.version < OLDEST_NODE:
            raise ProjectError(f"Node.js {version} is too old for test generation.", "Install 20.19 or later.")
        return node

    def guarded(self, scratch: Path, variant: int, *, helpers: Sequence[Path] = ()) -> Launch:
        """Node, able to write only in the parent of its `cwd`. With `helpers` it may start the programs in them."""
        own = Path(tempfile.mkdtemp(dir=scratch)).resolve()
        env = guarded_environment(own, variant, ("AQE_DEBUG",)) | {"NODE_ENV": "test", "NO_COLOR": "1"}
        env["NODE_OPTIONS"] = f"--require={json.dumps(str(FENCE), ensure_ascii=False)}"  # threads get it too
        flags = [
            "--permission" if self.version >= STABLE_PERMISSIONS else "--experimental-permission",
            *("--allow-fs-read=*", f"--allow-fs-write={own}", "--allow-addons", "--no-warnings"),
            *(("--allow-child-process", "--allow-worker") if helpers else ("--max-old-space-size=1024",)),
        ]
        confined = [sys.executable, "-P", "-m", f"{__package__}.confined", str(own), json.dumps([*map(str, helpers)])]
        return Launch([*confined, self.program, *flags], own / "work", env)
