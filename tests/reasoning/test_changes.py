import pytest

from aqe.reasoning.changes import from_command, from_edit


def written(file, text):
    return from_edit(file, {"old_string": "", "new_string": text}, {})


@pytest.mark.parametrize(
    "change",
    [
        written("compose.yaml", "  password: swordfish\n  port: 5432"),
        written("config/Secrets.yaml", "mail: swordfish"),
        from_command("cat > .env <<EOF\nMAIL=swordfish\nEOF"),
        from_command("sed -i 's/old/swordfish/' config/.env.local"),
        from_command("touch .env && echo MAIL=swordfish >>.env"),
    ],
)
def test_a_change_does_not_quote_a_secret(change):
    assert "swordfish" not in str(change)


@pytest.mark.parametrize("command", ["cp .env.example .env", "pip install secretstorage 2>&1 >/dev/null"])
def test_a_command_that_writes_no_secret_is_quoted(command):
    assert from_command(command).text == f"ran `{command}`"
