"""The options that commands share, and the store that those options open."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

import agent_memory
from agent_memory.cli.output import print_json, say, table
from agent_memory.cli.owner import Owner
from agent_memory.cli.owner import UserId as UserId
from agent_memory.errors import ConfigurationError, InvalidInputError

app = typer.Typer(
    help="A lasting memory of each user for LLM agents.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

SessionName = Annotated[str, typer.Option("--session", help="The conversation.")]
Model = Annotated[
    str | None,
    typer.Option(
        "--llm", envvar="AGENT_MEMORY_LLM", help="A model such as openai:gpt-4o-mini; by default, from your key."
    ),
]
When = Annotated[str | None, typer.Option(help="A date or time, such as 2025-03-01.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def _option(name: str, help: str) -> Any:
    return typer.Option(f"--{name}", envvar=f"AGENT_MEMORY_{name.upper().replace('-', '_')}", help=help)


@dataclass(frozen=True)
class Shell:
    """The options of every command that uses a store. What it opens is closed when the command ends."""

    path: Annotated[Path, _option("path", "The store's folder.")] = Path("memory_db")
    embeddings: Annotated[str | None, _option("embeddings", "The embedder; by default, the store's own.")] = None
    database_url: Annotated[str | None, _option("database-url", "Keep the record in PostgreSQL or MySQL.")] = None
    vector_url: Annotated[
        str | None, _option("vector-url", "Keep the collections in pgvector, Qdrant, Weaviate or Pinecone.")
    ] = None
    chroma_url: Annotated[str | None, _option("chroma-url", "Keep the collections on a Chroma server.")] = None
    max_age_days: Annotated[float | None, _option("max-age-days", "Remove memories older than this.")] = None
    json: Json = False
    opened: ExitStack = field(default_factory=ExitStack, init=False)

    @property
    def storage(self) -> "agent_memory.StorageSettings":
        max_age = duration(self.max_age_days, "--max-age-days")
        return agent_memory.StorageSettings(
            max_age=max_age, database_url=self.database_url, vector_url=self.vector_url, chroma_url=self.chroma_url
        )

    @property
    def has_store(self) -> bool:
        parts = (self.path.expanduser() / name for name in ("store.json", "users", "tokens.sqlite3"))
        return bool(self.database_url) or any(part.exists() for part in parts)

    def require_store(self) -> None:
        """A mistyped path must not pass for an empty store, a finished erasure or a good backup."""
        if not self.has_store:
            raise ConfigurationError(
                f"{self.path.expanduser()} holds no store. Nothing was changed. Check --path, or AGENT_MEMORY_PATH; "
                "the first `add`, `add-files`, `remember` or `import` makes a store."
            )

    def open(self, **options: Any) -> "agent_memory.Memory":
        """Open the store, or start one, with these options of `Memory`."""
        memory = agent_memory.Memory(self.path, embeddings=self.embeddings or "stored", storage=self.storage, **options)
        return self.opened.enter_context(memory)

    def memory(self, *, create: bool = False) -> "agent_memory.Memory":
        """Open the store with no model, so that the command cannot spend money."""
        if not create:
            self.require_store()
        return self.open(llm=None, background=False)

    def user(self, owner: Owner, *, create: bool = False) -> "agent_memory.User":
        return owner.open(self.memory(create=create), create=create)

    def report(self, value: object, words: str) -> None:
        """Print a result: `value` for a script, or `words` for a person."""
        if self.json:
            print_json(value)
        else:
            say(words)

    def report_rows(self, value: object, columns: Sequence[str], rows: Iterable[Sequence[str]], empty: str) -> None:
        if self.json:
            print_json(value)
        else:
            table(columns, rows, empty)


def command(function: Callable[..., None]) -> None:
    """Register a function whose first parameter is a `Shell`. It, and any `Owner`, stand for their options."""
    _, *own = inspect.signature(function).parameters.values()
    for_shell, for_owner = inspect.signature(Shell).parameters, inspect.signature(Owner).parameters
    has_owner = any(p.annotation is Owner for p in own)
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    expanded = [each for p in own for each in (for_owner.values() if p.annotation is Owner else [p])]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (context, *expanded, *for_shell.values())]

    def run(context: typer.Context, **given: Any) -> None:
        shell = Shell(**{name: given.pop(name) for name in for_shell})
        if has_owner:
            given["owner"] = owner = Owner(**{name: given.pop(name) for name in for_owner})
            origin = context.get_parameter_source("user")
            owner.check(user_typed=origin is not None and origin.name == "COMMANDLINE")
        with shell.opened:
            function(shell, **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    app.command(function.__name__.removesuffix("_").replace("_", "-"), help=inspect.getdoc(function))(run)


def model_option(llm: str | None) -> dict[str, Any]:
    """Return `--llm` as an option of `Memory`, which picks a model from the user's key if it is left out."""
    return {"llm": llm} if llm else {}


def duration(days: float | None, option: str) -> timedelta | None:
    from agent_memory.records import limits

    return None if days is None else limits.duration(days * 86_400, option)


def moment(text: str | None, option: str) -> datetime | None:
    """Read a date or time as typed; with no zone, it is local time."""
    if text is None:
        return None
    try:
        typed = datetime.fromisoformat(text)
        return typed if typed.tzinfo else typed.astimezone()
    except (ValueError, OverflowError):
        raise InvalidInputError(f"{option} must look like 2025-03-01 or 2025-03-01T09:30.") from None
