"""MCP over stdio and HTTP. Nothing outside this package imports the SDK."""
