"""The MCP server: read-only tools with which a coding agent debugs from the record."""
