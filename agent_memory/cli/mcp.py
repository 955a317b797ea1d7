"""The `mcp` command."""

from typing import Annotated

import typer

from agent_memory.cli.options import Metadata, Stored, Where, filter_of, metadata_of
from agent_memory.cli.owner import Agent, UserId, WithShared, require_shared
from agent_memory.cli.shell import Shell, command


@command
def mcp(
    shell: Shell,
    user: UserId,
    agent: Agent = None,
    shared: WithShared = None,
    metadata: Metadata = None,
    where: Where = None,
    store: Stored = True,
    allow_forget: Annotated[bool, typer.Option("--allow-forget", help="Let the model delete for good.")] = False,
) -> None:
    """Serve one user's memory to an MCP client, over standard input and output."""
    from agent_memory.integrations.mcp import mcp_server

    # No model, so the server cannot spend money; but it runs for long, so indexing and expiry need the background.
    memory = shell.open(llm=None)
    require_shared(memory, shared or ())
    handle = memory.user(user, agent=agent, shared=shared or ())
    fields, only = metadata_of(metadata), filter_of(where)
    mcp_server(handle, forget=allow_forget, metadata=fields, where=only, store=store).run("stdio")
