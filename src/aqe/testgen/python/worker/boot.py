"""Start a module of this package without putting anything of `aqe` on the user's import path.

Usage: python boot.py MODULE SETTINGS_JSON
"""

import importlib
import importlib.util
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder.resolve()]
    spec = importlib.util.spec_from_file_location("aqe_worker", folder / "__init__.py")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    entry = importlib.import_module(f"aqe_worker.{sys.argv[1]}")
    sys.dont_write_bytecode = True
    settings = json.loads(sys.argv[2])
    sys.argv = ["program"]
    entry.main(settings)
