from openai import OpenAI

from agent_memory.server import create_app
from tests.server.helpers import TOKEN, Running, bearer

MODEL = "gpt-4o-mini"


def history(*turns):
    """Strings alternate between the user and the assistant, and a dict is a message as it is."""
    messages = []
    for turn in turns:
        role = "assistant" if messages and messages[-1]["role"] in ("user", "tool") else "user"
        messages.append(turn if isinstance(turn, dict) else {"role": role, "content": turn})
    return messages


def result(reply, content):
    return {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": content}


def sessions(user):
    """Return the words of each conversation, but for those that are withdrawn."""
    return sorted([m.content for m in user.messages(each.name) if not m.withdrawn_at] for each in user.sessions())


def withdrawn(user):
    return [message.content for message in user.messages() if message.withdrawn_at]


class Served(Running):
    """A server with the endpoint. Its calls are made for `user_id`."""

    def __init__(self, memory, **options):
        super().__init__(create_app(memory, TOKEN, **options))
        self.memory, self.user_id = memory, "alex"

    def client(self, token=TOKEN, **options):
        return OpenAI(base_url=f"{self.url}/v1", api_key=token, http_client=self.http, **{"max_retries": 0} | options)

    def request(self, *turns, token=TOKEN, headers=None, **fields):
        body = {"model": MODEL, "user": self.user_id, "messages": history(*turns)} | fields
        return self.http.build_request(
            "POST", "/v1/chat/completions", json=body, headers=bearer(token) | (headers or {})
        )

    def call(self, *turns, **options):
        return self.http.send(self.request(*turns, **options))

    def say(self, *turns, **options):
        return self.call(*turns, **options).raise_for_status().json()["choices"][0]["message"]
