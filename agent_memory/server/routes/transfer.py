"""Export and import. The library works on files, so each request has a private folder that no caller can name."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import FileResponse

from agent_memory import InvalidInputError, StorageError
from agent_memory.runtime.threads import in_thread
from agent_memory.server.caller import RequestedUser, TokenAccess, file_type
from agent_memory.server.problems import Refusal
from agent_memory.server.routing import router_for
from agent_memory.transfer import ImportReport

router = router_for("export and import")

_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]}},
        "application/zip": {"schema": {"type": "string", "format": "binary"}},
    },
}


def _scratch_file() -> Iterator[Path]:
    with TemporaryDirectory(prefix="agent-memory-") as folder:
        yield Path(folder, "memory.json")


ScratchFile = Annotated[Path, Depends(_scratch_file)]


@router.get("/export", response_class=FileResponse, responses={200: {"content": {"application/json": {}}}})
def export_memory(user: RequestedUser, file: ScratchFile) -> FileResponse:
    """Return the four layers as one JSON file."""
    return FileResponse(user.export(file), filename=file.name)


async def _received(request: Request, user: RequestedUser, access: TokenAccess, file: ScratchFile) -> Path:
    """Write the body to a file as it arrives, once it is known that the token opens the `user`."""
    kind = file_type(request)
    if not (access.is_main or "json" in kind):
        raise _only_json()
    try:
        with file.open("wb") as written:
            async for piece in request.stream():
                await in_thread(written.write, piece)
    except OSError as error:
        raise StorageError(
            f"The body could not be saved ({error.strerror}). Nothing was changed. "
            "Free some space in the server's temporary folder."
        ) from error
    # An archive would unpack far past the limit on a user's request.
    if not access.is_main and await in_thread(zipfile.is_zipfile, file):
        raise _only_json()
    return file


def _only_json() -> Refusal:
    return Refusal(
        422, "invalid", "A user's token can import only JSON, sent as application/json. Nothing was changed."
    )


@router.post("/import", openapi_extra={"requestBody": _BODY})
def import_memory(
    user: RequestedUser, file: Annotated[Path, Depends(_received)], source_user: str | None = None
) -> ImportReport:
    """Read our own export or another tool's. If it holds several users, `source_user` says whose to take.

    The main token can send a file of any size, and a zip too.
    """
    try:
        return user.import_from(file, source_user=source_user)
    except InvalidInputError as error:
        raise type(error)(str(error).replace(str(file), "the body")) from None
