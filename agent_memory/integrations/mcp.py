"""An MCP server for one user's memory."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from agent_memory.errors import ConfigurationError
from agent_memory.integrations.actions import Actions, reporting
from agent_memory.integrations.scope import Scope
from agent_memory.shared import SharedMemory
from agent_memory.user import User

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

_READING = (
    "The lasting memory of the user you are talking to. Call `context` before you advise them, and `recall` to look "
    "something up."
)
_WRITING = " Call `remember` when they tell you something that will matter again."
_READ_ONLY = ("context", "recall", "procedures")


def mcp_server(
    user: User,
    *,
    forget: bool = False,
    metadata: Mapping[str, Any] | None = None,
    where: Mapping[str, Any] | None = None,
    store: bool = True,
) -> "MCPServer":
    """Return a server whose tools are bound to `user`. It offers `forget` only if that is granted.

    What they save gets `metadata`, and they find only what passes `where`. With `store=False`, or for a shared
    memory, there are only the tools that read.
    """
    try:
        from mcp.types import ToolAnnotations

        # langchain-mcp-adapters needs version 1 of the SDK, where the same server has another name.
        if not TYPE_CHECKING and version("mcp").startswith("1."):
            from mcp.server.fastmcp import FastMCP as MCPServer
            from mcp.server.fastmcp.exceptions import ToolError
        else:
            from mcp.server.mcpserver import MCPServer
            from mcp.server.mcpserver.exceptions import ToolError
    except ImportError as error:
        raise ConfigurationError(
            "The MCP server needs the mcp extra. In agent-memory's folder, run: pip install '.[mcp]'"
        ) from error

    scope = Scope.of(metadata=metadata, where=where, store=store)
    actions, write = Actions(lambda: (user, scope)), store and not isinstance(user, SharedMemory)
    # Below this level the SDK logs the text of failed calls, which can quote the user.
    server: MCPServer = MCPServer("agent-memory", instructions=_READING + _WRITING * write, log_level="WARNING")
    for action in (actions.context, *actions.granted(forget=forget, write=write)):
        name = action.__name__
        hints = ToolAnnotations.model_validate(
            {"readOnlyHint": name in _READ_ONLY, "destructiveHint": name == "forget", "openWorldHint": False}
        )
        server.add_tool(reporting(action, ToolError), annotations=hints, structured_output=False)
    return server
