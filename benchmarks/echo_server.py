"""The floor for start-up and call times: one tool that does nothing, on the same SDK."""

from mcp.server import MCPServer

server = MCPServer("echo")


@server.tool()
def echo(text: str) -> str:
    return text


server.run()
