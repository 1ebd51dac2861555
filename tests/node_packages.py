"""Node packages for tests, installed once into a cache folder outside the repository."""

import hashlib
import json
import subprocess

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

PACKAGES = {
    "@reduxjs/toolkit": "2",
    "@types/jest": "30",
    "@types/node": "20",
    "@vitest/coverage-v8": "4",
    "eslint": "9",
    "eslint-plugin-security": "3",
    "jest": "30",
    "ts-jest": "29",
    "typescript": "5",
    "vitest": "4",
    "zod": "4",
    "zustand": "5",
}


@pytest.fixture(scope="session")
def node_modules():
    """A `node_modules` folder. A test's project gets a link to it."""
    manifest = json.dumps({"private": True, "dependencies": PACKAGES})
    folder = user_cache_path("aqe-tests") / f"node-{hashlib.sha256(manifest.encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            (folder / "package.json").write_text(manifest, encoding="utf-8")
            subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=folder, check=True, timeout=600)
            (folder / "installed").touch()
    return folder / "node_modules"
