"""The SDK's real client, connected to the server in each of the three ways."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from aqe.server.tools import build_server

AQE = [sys.executable, "-P", "-m", "aqe"]


class Mcp:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, **arguments):
        """The structured result of a call that must succeed. The client checks it against the output schema."""
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    async def error(self, tool, /, **arguments):
        """The message of a call that must fail in an expected way."""
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.structured_content
        assert "a fault in aqe" not in result.content[0].text
        return result.content[0].text


@contextlib.asynccontextmanager
async def in_memory(app, **options):
    async with Client(build_server(app), **options) as client:
        yield Mcp(client)


@contextlib.asynccontextmanager
async def over_stdio(project, mode="legacy", command=AQE, **env):
    """Start `aqe serve` as an IDE would. Claude Code uses the handshake there, which the SDK calls legacy."""
    environ = {**os.environ, "AQE_PROJECT_DIR": str(project), **env}
    server = StdioServerParameters(command=command[0], args=[*command[1:], "serve"], env=environ, cwd=project)
    async with Client(server, mode=mode) as client:
        yield Mcp(client)


@contextlib.contextmanager
def listening(project, *arguments, **env):
    """Run an `aqe` command that serves on a free port, and yield the URL that it announces."""
    environ = {**os.environ, "AQE_PROJECT_DIR": str(project), **env}
    with tempfile.NamedTemporaryFile() as log:
        server = subprocess.Popen([*AQE, *arguments, "--port", "0"], env=environ, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 60
            while not (url := re.search(r"(http://\S+)\n", said := Path(log.name).read_text(encoding="utf-8"))):
                assert server.poll() is None and time.monotonic() < deadline, said
                time.sleep(0.05)
            yield url[1]
        finally:
            server.terminate()
            server.wait(30)


@contextlib.asynccontextmanager
async def connect(url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield Mcp(client)


@contextlib.asynccontextmanager
async def over_http(project, *flags, mode="auto", **env):
    with listening(project, "serve", "--http", *flags, **env) as url:
        async with connect(url, env.get("AQE_TOKEN"), mode=mode) as mcp:
            yield mcp


def rows(app, sql):
    """What a user's own query would see."""
    with app.database.read() as connection:
        return [tuple(row) for row in connection.exec_driver_sql(sql)]
