"""Print the part of the OpenAPI document that the dashboard's types are generated from."""

import json
from tempfile import TemporaryDirectory

from agent_memory import Memory
from agent_memory.server import create_app

with TemporaryDirectory() as folder, Memory(folder, llm=None, embeddings="fake", background=False) as memory:
    document = create_app(memory, "unused").openapi()

# Every route has the same errors, which would be most of the file.
for path in document["paths"].values():
    for operation in path.values():
        operation["responses"] = {code: found for code, found in operation["responses"].items() if code < "300"}
print(json.dumps(document))
