"""An MCP server for one user's memory."""

from typing import TYPE_CHECKING

from agent_memory.errors import ConfigurationError
from agent_memory.integrations.actions import Actions, reporting
from agent_memory.user import User

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

INSTRUCTIONS = (
    "The lasting memory of the user you are talking to. Call `context` before you advise them, `recall` to look "
    "something up, and `remember` when they tell you something that will matter again."
)
_READ_ONLY = ("context", "recall", "procedures")


def mcp_server(user: User, *, forget: bool = False) -> "MCPServer":
    """Return a server whose tools are bound to `user`. It offers `forget` only if that is granted."""
    try:
        from mcp.server.mcpserver import MCPServer
        from mcp.server.mcpserver.exceptions import ToolError
        from mcp.types import ToolAnnotations
    except ImportError as error:
        raise ConfigurationError(
            "The MCP server needs the mcp extra. In agent-memory's folder, run: pip install '.[mcp]'"
        ) from error

    # Below this level the SDK logs the text of failed calls, which can quote the user.
    server: MCPServer = MCPServer("agent-memory", instructions=INSTRUCTIONS, log_level="WARNING")
    actions = Actions(lambda: user)
    for action in (actions.context, *actions.granted(forget=forget)):
        hints = ToolAnnotations(
            read_only_hint=action.__name__ in _READ_ONLY,
            destructive_hint=action.__name__ == "forget",
            open_world_hint=False,
        )
        server.add_tool(reporting(action, ToolError), annotations=hints, structured_output=False)
    return server
