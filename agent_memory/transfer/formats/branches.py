"""Finding the branch of an edited conversation that its user kept."""

from collections.abc import Mapping

from agent_memory.errors import InvalidInputError

ABANDONED = "it is on a branch that was edited or regenerated"
REASONING = "it is the model's hidden reasoning"
TOOL_USE = "it is the app's own use of a tool"
NOT_TEXT = "only text is imported"


def kept_branch(parents: Mapping[str, str | None], times: Mapping[str, float], leaf: str | None) -> list[str]:
    """Return the ids from the root to `leaf`, or if that is not among them, to the latest leaf."""
    if leaf not in parents:
        leaves = parents.keys() - set(parents.values())
        leaf = max((node for node in reversed(list(parents)) if node in leaves or not leaves), key=times.__getitem__)
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents:
        if leaf in branch:
            raise InvalidInputError("The conversation's messages are each other's parents, in a circle.")
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))
