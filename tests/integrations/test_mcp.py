"""These tests pass with versions 1 and 2 of the SDK. `.ci/run` runs them with both."""

import json
import os
import sys
from contextlib import asynccontextmanager

import mcp
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from agent_memory import ConfigurationError
from agent_memory.integrations.mcp import mcp_server
from tests.helpers import files_with

USUAL = {"context", "remember", "recall", "retract", "procedures", "save_procedure"}


def command(path, *options):
    arguments = ["-m", "agent_memory", "mcp", "--user", "alex", "--path", str(path), "--embeddings", "fake", *options]
    return StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))


@asynccontextmanager
async def handshake(streams, **options):
    async with streams as (read, write), ClientSession(read, write, **options) as session:
        await session.initialize()
        yield session


if hasattr(mcp, "Client"):
    newest = in_process = mcp.Client
else:
    from mcp.shared.memory import create_connected_server_and_client_session as in_process

    newest = handshake


def wire(model):
    return model.model_dump(by_alias=True)


async def use(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert not wire(result)["isError"], result
    return result.content[0].text


async def test_the_sdks_client_reaches_one_user_over_stdio(path, memory, alex, tmp_path):
    others = memory.user("sam").remember("Keeps bees")
    noise = []

    async def on_message(message):
        noise.append(message)

    with (tmp_path / "stderr").open("w") as log:
        async with newest(stdio_client(command(path), log), message_handler=on_message) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == USUAL
            assert not [name for tool in tools for name in wire(tool)["inputSchema"]["properties"] if "user" in name]
            await use(client, "remember", text="Allergic to crème fraîche", pinned=True)
            alex.remember("Plays the cello")
            found = json.loads(await use(client, "recall", query="cello or bees", user_id="sam"))
            assert found[0]["text"] == "Plays the cello"
            assert "bees" not in repr(found)
            assert "crème fraîche" in await use(client, "context", query="What shall I cook?")
            refused = await client.call_tool("retract", {"fact_id": others.id})
            assert wire(refused)["isError"]
            assert "no fact" in refused.content[0].text
            assert wire(await client.call_tool("recall", {"query": "private words", "k": "private words"}))["isError"]
            assert wire(await client.call_tool("forget", {"id": found[0]["id"]}))["isError"]
    assert [fact.text for fact in alex.facts()] == ["Allergic to crème fraîche", "Plays the cello"]
    assert memory.user("sam").facts() == [others]
    assert noise == []  # The client reports here any line of the server's output that is not the protocol's.
    assert "private words" not in (tmp_path / "stderr").read_text()


async def test_the_flags_set_the_scope_and_grant_forget(path, memory, alex):
    memory.shared("acme").add_knowledge("We ship honey.")
    memory.user("alex", agent="sales").remember("Wants cheap honey")
    scope = ["--agent", "support", "--shared", "acme", "--metadata", "via=mcp"]
    fact = alex.remember("Keeps bees")
    async with handshake(stdio_client(command(path, "--allow-forget", *scope))) as client:
        await use(client, "remember", text="Sells honey")
        found = json.loads(await use(client, "recall", query="honey"))
        assert {hit["text"]: hit.get("shared") for hit in found if "honey" in hit["text"]} == {
            "Sells honey": None,
            "We ship honey.": "acme",
        }
        assert [(f.agent, f.metadata) for f in alex.facts() if f.text == "Sells honey"] == [("support", {"via": "mcp"})]
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools if wire(tool.annotations)["destructiveHint"]] == ["forget"]
        await use(client, "forget", id=fact.id)
    assert files_with(path, "Keeps bees") == []


@pytest.mark.parametrize("text", ["null", "[1, 2]", '{"a": 1}', "42"])
async def test_text_that_looks_like_json_stays_text(alex, text):
    async with in_process(mcp_server(alex)) as client:
        await use(client, "remember", text=text)
    assert [fact.text for fact in alex.facts()] == [text]


def test_the_server_has_no_default_user(cli):
    done = cli("mcp")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--user" in done.stderr


def test_the_server_without_its_extra_says_what_to_install(alex, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.types", None)
    with pytest.raises(ConfigurationError, match=r"pip install '\.\[mcp\]'"):
        mcp_server(alex)


async def test_a_secret_is_refused_and_the_model_is_told_why(alex):
    async with in_process(mcp_server(alex)) as client:
        result = await client.call_tool("remember", {"text": "Card PIN is 8264"})
    assert wire(result)["isError"] and "secret" in result.content[0].text and alex.facts() == []


async def test_a_shared_memory_is_served_only_to_be_read(memory):
    async with in_process(mcp_server(memory.shared("acme"), forget=True)) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {"context", "recall", "procedures"}


async def test_a_server_that_stores_nothing_only_reads_and_logs_no_search(path, alex):
    alex.remember("Keeps bees")
    async with handshake(stdio_client(command(path, "--no-store", "--allow-forget"))) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {"context", "recall", "procedures"}
        assert "bees" in await use(client, "recall", query="bees")
    assert not alex.retrievals()


async def test_a_client_can_narrow_the_filter_but_not_widen_it(alex):
    for channel, year in (("email", 2024), ("email", 2025), ("phone", 2025)):
        alex.add(f"An order by {channel} in {year}", metadata={"channel": channel, "year": year})
    async with in_process(mcp_server(alex, where={"channel": "email"})) as client:
        found = json.loads(await use(client, "recall", query="order", where='{"year": 2025}'))
        assert [hit["text"] for hit in found] == ["An order by email in 2025"]
        assert "phone" not in await use(client, "context", query="An order by phone")
        assert wire(await client.call_tool("recall", {"query": "order", "where": {"channel": "phone"}}))["isError"]
