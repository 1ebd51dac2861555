import json
import subprocess

import pytest

from tests.files import write
from tests.node_packages import node_modules  # noqa: F401

PACKAGES = {
    "jest": {"scripts": {"test": "jest"}},
    "ts-jest": {
        "jest": {"preset": "ts-jest", "moduleNameMapper": {"^@/(.*)": "<rootDir>/src/$1"}},
        "prettier": {"singleQuote": True, "semi": False},
    },
    "native jest": {"type": "module", "scripts": {"test": "jest"}, "jest": {"transform": {}}},
    "vitest": {"type": "module", "scripts": {"test": "vitest"}},
}
TSCONFIG = {"strict": True, "target": "es2022", "module": "commonjs", "skipLibCheck": True, "types": ["jest", "node"]}


@pytest.fixture
def package(project, node_modules, monkeypatch):  # noqa: F811
    """Makes the project an npm package of some kind, and returns a function that runs its tools."""
    monkeypatch.setenv("AQE_DEBUG", "1")

    def tool(name, *arguments):
        command = [node_modules / ".bin" / name, *arguments]
        return subprocess.run(command, cwd=project, capture_output=True, encoding="utf-8", timeout=120)

    def make(kind, files):
        write(project, {"package.json": json.dumps(PACKAGES[kind]), **files})
        if kind == "ts-jest":
            options = TSCONFIG | {"paths": {"@/*": ["./src/*"]}}
            write(project, {"tsconfig.json": json.dumps({"compilerOptions": options})})
        (project / "node_modules").symlink_to(node_modules)
        return tool

    return make
