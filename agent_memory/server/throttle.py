"""How many requests each token may make of one worker."""

import math
from asyncio import sleep

from throttled import MemoryStore, Throttled, per_min

from agent_memory.records import limits
from agent_memory.server.problems import Refusal
from agent_memory.server.tokens import Access

USER_RATE, MAIN_RATE = 20_000, 120_000
"""Requests a minute. The main token does the work of all users."""
_HELD_SECONDS = 1
"""Refused at once, a client that ignores `Retry-After` would keep the worker busy with refusing it."""
_MOST = 10**9
_TOKENS_KEPT = 100_000


class Throttle:
    """A minute's requests may come at once, and the allowance then fills again evenly. A rate of 0 is no limit."""

    def __init__(self, user_rate: int, main_rate: int) -> None:
        limits.count(user_rate, "The rate limit", _MOST, least=0)
        limits.count(main_rate, "The main token's rate limit", _MOST, least=0)
        store = MemoryStore(options={"MAX_SIZE": _TOKENS_KEPT})
        self._rates = {False: user_rate, True: main_rate}
        self._limiters = {
            rate: Throttled(using="gcra", quota=per_min(rate), store=store) for rate in (user_rate, main_rate) if rate
        }

    async def count(self, access: Access) -> None:
        """Count a request, or refuse it."""
        rate = self._rates[access.is_main]
        if rate and (result := self._limiters[rate].limit(access.id)).limited:
            await sleep(_HELD_SECONDS)
            seconds = max(1, math.ceil(result.state.retry_after))
            detail = f"This token is over its limit of {rate:,} requests a minute. Nothing was changed."
            raise Refusal(429, "rate_limited", f"{detail} Try again in {seconds} s.", {"Retry-After": str(seconds)})
