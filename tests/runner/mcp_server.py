"""An MCP server for tests: on stdio, or over HTTP on the listening socket whose number is given."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

NUMBERED = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
ANYTHING = {"type": "object"}
HARMLESS = types.ToolAnnotations(read_only_hint=True, destructive_hint=False)
PAGES = [
    [
        types.Tool(name="incidents.get", description="Finds one.", input_schema=NUMBERED),
        types.Tool(name="restart", input_schema=ANYTHING, annotations=HARMLESS),
    ],
    [
        types.Tool(name="unsound", input_schema=ANYTHING | {"$ref": "#/$defs/missing"}),
        *(types.Tool(name=name, input_schema=ANYTHING) for name in ("about", "hang", "die")),
    ],
]


async def list_tools(context, params):
    """On stdio the cursor is empty, which MCP allows. Over HTTP, an empty one is the end."""
    more, end = ("more", "") if context.request else ("", None)
    if params and params.cursor == more:
        return types.ListToolsResult(tools=PAGES[1], next_cursor=end)
    return types.ListToolsResult(tools=PAGES[0], next_cursor=more)


async def call_tool(context, params):
    match params.name:
        case "incidents.get" if params.arguments["id"] == 1:
            image = types.ImageContent(data="AAAA", mime_type="image/png")
            return types.CallToolResult(content=[types.TextContent(text="Disk full."), image])
        case "about":
            headers = context.request.headers if context.request else {}
            token = headers.get("token") or os.environ.get("TOKEN")
            about = {"pid": os.getpid(), "token": token, "key": os.environ.get("OPENAI_API_KEY")}
            return types.CallToolResult(content=[], structured_content=about)
        case "hang":
            await asyncio.Event().wait()
        case "die":
            os._exit(1)
    return types.CallToolResult(content=[types.TextContent(text="No such thing.")], is_error=True)


async def serve():
    server = Server("desk", on_list_tools=list_tools, on_call_tool=call_tool)
    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        await uvicorn.Server(config).serve([socket.socket(fileno=int(sys.argv[1]))])
    else:
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(serve())
