"""Which model learns from a conversation. Unless the app chose one, the words go to no provider but the upstream."""

import httpx
from pydantic import SecretStr

from agent_memory.providers import clients
from agent_memory.providers.models import CHAT_LANE, OPENROUTER_URL, Models
from agent_memory.server.openai.recording import UNCLAIMED
from agent_memory.server.openai.upstream import Upstream

_MOST_MODELS = 256  # Some upstreams answer to any name.


class Learners:
    def __init__(self, models: Models, upstream: Upstream, *, is_default: bool) -> None:
        """`is_default` says that the upstream is the environment's, like the memory's default model."""
        self._models, self._upstream = models, upstream
        self._lanes: dict[str, str] = {}
        self._is_the_default = is_default and bool(upstream.api_key) and models.serves(CHAT_LANE)

    def lane(self, model: str) -> str:
        """Return the lane for messages to a model that may not exist."""
        # The memory's default model is gpt-4o-mini, which another upstream need not have.
        has_default = model == "gpt-4o-mini" or self._upstream.url.rstrip("/") in (clients.OPENAI_URL, OPENROUTER_URL)
        if self._models.serves(UNCLAIMED) or (self._is_the_default and has_default):
            return CHAT_LANE
        return self._lanes.get(model, UNCLAIMED)

    def claim(self, model: str) -> str:
        """Return the lane for a model that has answered, which from now on learns from its own conversations."""
        if self.lane(model) == UNCLAIMED and len(self._lanes) < _MOST_MODELS:
            from langchain_openai import ChatOpenAI

            url = httpx.URL(self._upstream.url)
            self._lanes[model] = self._models.lend(
                ChatOpenAI(
                    model=model,
                    base_url=str(url.copy_with(query=None)),
                    default_query=dict(url.params),
                    api_key=SecretStr(self._upstream.api_key or "none"),
                    timeout=clients.TIMEOUT_SECONDS,
                    use_responses_api=False,
                )
            )
        return self.lane(model)
