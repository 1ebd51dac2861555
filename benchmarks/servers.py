"""Starting `aqe serve`, or the echo server, behind the SDK's client."""

import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

AQE = str(Path(sys.executable).with_name("aqe"))


def environment(project, **more):
    """A scratch project's, which keeps its backups to itself."""
    return {**os.environ, "AQE_PROJECT_DIR": str(project), "XDG_DATA_HOME": f"{project}/user-data", **more}


def aqe_client(project, **more):
    return Client(StdioServerParameters(command=AQE, args=["serve"], env=environment(project, **more)), mode="legacy")


def echo_client():
    script = str(Path(__file__).with_name("echo_server.py"))
    return Client(StdioServerParameters(command=sys.executable, args=[script], env=dict(os.environ)), mode="legacy")


async def call(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise RuntimeError(result.content[0].text)
    return result.structured_content
