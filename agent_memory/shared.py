"""A memory that many users read."""

from agent_memory.user import User


class SharedMemory(User):
    """The knowledge, facts and procedures of a team or a tenant, from `Memory.shared`. It has the verbs of a user.

    A user's handle that names it recalls from it too, and never writes to it.
    """

    @property
    def name(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"SharedMemory({self.name!r})"
