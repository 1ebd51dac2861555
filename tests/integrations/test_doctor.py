import json
import venv

from tests.files import write


def faults(diagnosis):
    return {check["name"]: check for check in diagnosis["checks"] if check["state"] == "fault"}


def test_a_sound_project_has_no_fault_and_is_not_changed(aqe, project):
    write(project, {"shop.py": ""})
    said = aqe("doctor").stdout
    assert "384 dimensions" in said and "Run `aqe init`" in said and "✗" not in said
    assert [path.name for path in project.iterdir()] == ["shop.py"]


def test_each_fault_has_its_remedy(aqe, project):
    venv.create(project / ".venv", symlinks=True)
    files = {
        "shop.py": "",
        "aqe.toml": "[gate",
        "package.json": json.dumps({"devDependencies": {"jest": "30"}}),
        ".mcp.json": json.dumps({"mcpServers": {"agentic_qe": {"command": "/moved/aqe"}}}),
        ".agentic-qe/aqe.db": "not a database" * 100,
    }
    write(project, files)
    found = faults(aqe.json("doctor", code=1, env={"AQE_PYTHON": "", "AQE_EMBEDDING_MODEL": str(project / "gone")}))
    assert found.keys() == {"project", "pytest", "javascript", "model", "database", "claude"}
    assert all(check["remedy"] for check in found.values())
