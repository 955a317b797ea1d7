"""Export and import. The library works on files, so each request has a private folder that no caller can name."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import Body, Depends
from fastapi.responses import FileResponse

from agent_memory import InvalidInputError
from agent_memory.server.caller import RequestedUser
from agent_memory.server.routing import router_for
from agent_memory.transfer import ImportReport

router = router_for("export and import")


def _scratch_file() -> Iterator[Path]:
    with TemporaryDirectory(prefix="agent-memory-") as folder:
        yield Path(folder, "memory.json")


ScratchFile = Annotated[Path, Depends(_scratch_file)]


@router.get("/export", response_class=FileResponse, responses={200: {"content": {"application/json": {}}}})
def export_memory(user: RequestedUser, file: ScratchFile) -> FileResponse:
    """Return the four layers as one JSON file."""
    return FileResponse(user.export(file), filename=file.name)


@router.post("/import")
def import_memory(
    user: RequestedUser,
    file: ScratchFile,
    body: Annotated[dict[str, Any] | list[Any], Body()],
    source_user: str | None = None,
) -> ImportReport:
    """Read our own export or another tool's, as JSON. If it holds several users, `source_user` says whose to take."""
    # Written anew, so that it cannot also be an archive, which would unpack far past the limit on a request.
    file.write_text(json.dumps(body), "ascii")
    try:
        return user.import_from(file, source_user=source_user)
    except InvalidInputError as error:
        raise type(error)(str(error).replace(str(file), "the body")) from None
