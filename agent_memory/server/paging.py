"""Lists, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar, get_args

from fastapi import Depends, Query
from pydantic import BaseModel

T = TypeVar("T")

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
DEFAULT_LIMIT = 100


class Page(BaseModel, Generic[T]):
    """`next` is the `offset` of the next page, or null on the last."""

    items: list[T]
    total: int
    next: int | None

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        kinds = get_args(params[0]) or params
        return "Or".join("Name" if kind is str else kind.__name__ for kind in kinds) + "Page"


@dataclass(frozen=True, slots=True)
class PageRequest:
    limit: int
    offset: int

    def of(self, items: Sequence[T]) -> Page[T]:
        return self.holding(items[self.offset : self.offset + self.limit], len(items))

    def holding(self, items: Sequence[T], total: int) -> Page[T]:
        """Return a page that the store has cut."""
        end = self.offset + self.limit
        return Page(items=list(items), total=total, next=end if end < total else None)


async def _requested(limit: Limit = DEFAULT_LIMIT, offset: Annotated[int, Query(ge=0)] = 0) -> PageRequest:
    return PageRequest(limit, offset)


Paging = Annotated[PageRequest, Depends(_requested)]
