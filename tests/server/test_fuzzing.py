"""Schemathesis calls every route with what the OpenAPI document allows, and with what it forbids."""

import os
from collections import defaultdict

import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import converter
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from agent_memory.testing import ScriptedLearner
from tests.server.helpers import TOKEN, bearer

EXAMPLES = int(os.environ.get("AGENT_MEMORY_TEST_EXAMPLES", "4"))


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(serve, open_memory, monkeypatch):
    # Schemathesis would fold each length limit into its field's pattern, and spend most of its time compiling those.
    monkeypatch.setattr(converter, "update_pattern_in_schema", lambda schema: None, raising=False)
    memory = open_memory(llm=ScriptedLearner())
    api, statuses = serve(memory), defaultdict(set)

    def aim_at_stored_memories(case):
        """A made-up user has nothing stored, so most calls would stop at a 404."""
        case.query["user"] = "alex"
        case.query.pop("shared_memory", None)
        for part in (case.query, case.body):
            if isinstance(part, dict) and "id" in part and case.path.startswith(("/api/facts", "/api/memory")):
                part["id"] = memory.user("alex").remember("Likes tea").id

    def call(case, aimed):
        if isinstance(case.query, dict):
            if case.path == "/api/events":
                case.query["seconds"] = 0
            if aimed or not case.query.keys() & {"user", "shared_memory"}:
                aim_at_stored_memories(case)
        response = case.call(base_url=api.url, headers=bearer(TOKEN))
        assert response.status_code < 500, response.text
        case.validate_response(response, checks=[status_code_conformance, response_schema_conformance])
        statuses[case.operation.label].add(response.status_code)

    document = schemathesis.openapi.from_url(f"{api.url}/openapi.json")
    operations = [found.ok() for found in document.get_all_operations()]
    for operation in operations:
        modes = schemathesis.GenerationMode if operation.query else [schemathesis.GenerationMode.POSITIVE]
        for mode in modes:
            cases = operation.as_strategy(generation_mode=mode)
            settings(max_examples=EXAMPLES)(given(cases, st.booleans())(lambda case, aimed: call(case, aimed)))()
    assert len(statuses) == len(operations) > 30
    assert sum(min(seen) < 300 for seen in statuses.values()) > len(operations) / 2
