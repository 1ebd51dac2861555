import functools
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from anyio.from_thread import start_blocking_portal

from tests.client import in_memory
from tests.files import write
from tests.node_packages import node_modules  # noqa: F401

SHOP = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "shop/__init__.py": "",
    "shop/prices.py": """
        def discount(total):
            if total >= 100:
                return total - 10
            return total
    """,
    "shop/cart.py": """
        from .prices import discount


        def checkout(items):
            return discount(sum(items))
    """,
    "shop/names.py": """
        def initials(name):
            return "".join(word[0] for word in name.split())
    """,
    "tests/test_cart.py": """
        from shop.cart import checkout


        def test_small_order():
            assert checkout([1, 2]) == 3


        def test_large_order():
            assert checkout([60, 40]) == 90
    """,
    "tests/test_names.py": """
        from shop import names


        def test_initials():
            assert names.initials("ada king") == "ak"
    """,
}


class Repository:
    """A project under git, and an MCP client that has the agents work on it."""

    def __init__(self, root, app, portal, client):
        self.root, self.app, self._portal, self._client = root, app, portal, client
        self.git("init", "--quiet")

    def git(self, *arguments):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *settings, *arguments], cwd=self.root, check=True, capture_output=True)
        return done.stdout.decode()

    def write(self, files):
        write(self.root, {path: text.rstrip(" ") for path, text in files.items()})

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)

    def edit(self, path, old, new):
        text = (self.root / path).read_text(encoding="utf-8")
        assert old in text
        (self.root / path).write_text(text.replace(old, new), encoding="utf-8")

    def call(self, tool, /, **arguments):
        return self._portal.call(functools.partial(self._client.call, tool, **arguments))

    def run(self, agent, **arguments):
        key = "agentId" if agent.startswith("agent-") else "type"
        return self.call("task_run", **{key: agent}, input=arguments)

    def refusal(self, agent, **arguments):
        """The message of a task that must fail in an expected way."""
        return self._portal.call(functools.partial(self._client.error, "task_run", type=agent, input=arguments))

    @property
    def status(self):
        return self.git("status", "--porcelain")


@pytest.fixture
def repo(project, app, monkeypatch):
    # A user's pytest has none of the plugins of this environment, and starts three times as fast without them.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.chdir(project)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(in_memory(app)) as client:
        yield Repository(project, app, portal, client)


@pytest.fixture
def shop(repo):
    """A small Python project whose tests pass and cover all of it."""
    repo.commit(SHOP)
    return repo


@pytest.fixture(params=["jest", "vitest"])
def web(request, repo, node_modules):  # noqa: F811
    """The same for each JavaScript runner: CommonJS for jest, and TypeScript for vitest."""
    jest = request.param == "jest"
    repo.framework, repo.ending = request.param, "js" if jest else "ts"

    def module(name, body):
        return f"{body}\nmodule.exports = {{ {name} }};\n" if jest else f"export {body}\n"

    def use(name, path):
        return f'const {{ {name} }} = require("{path}");\n' if jest else f'import {{ {name} }} from "{path}.js";\n'

    files = {
        "src/prices": module(
            "discount",
            "function discount(total) {\n  if (total >= 100) {\n    return total - 10;\n  }\n  return total;\n}",
        ),
        "src/names": module("shout", "function shout(name) {\n  return name.toUpperCase();\n}"),
        "test/names.test": use("shout", "../src/names") + 'test("shouts", () => expect(shout("a")).toBe("A"));\n',
        "test/prices.test": use("discount", "../src/prices")
        + 'describe("discount", () => {\n'
        + '  test("small (1+1)", () => expect(discount(3)).toBe(3));\n'
        + '  test("large", () => expect(discount(100)).toBe(90));\n});\n',
    }
    (repo.root / "node_modules").symlink_to(node_modules)
    repo.commit(
        {f"{path}.{repo.ending}": text for path, text in files.items()}
        | {".gitignore": "node_modules\n", "package.json": f'{{"devDependencies": {{"{request.param}": "*"}}}}'}
        | ({} if jest else {"vitest.config.mjs": "export default { test: { globals: true } };\n"})
    )
    return repo


@pytest.fixture
def serve():
    """Starts a server on loopback, which answers with `answer(request) -> (status, headers, text)`. Gives its URL."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, text = answer(self)
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(text.encode())}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

            def do_DELETE(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
