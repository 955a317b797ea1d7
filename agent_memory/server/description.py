"""The OpenAPI document, made exact enough to generate a client from."""

import json
import re
from typing import Any

from fastapi import FastAPI


class DescribedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """A response has every field, though Pydantic calls one with a default optional."""
        document = self.openapi_schema = _with_pages_named(super().openapi())
        schemas = document["components"]["schemas"]
        operations = (operation for path in document["paths"].values() for operation in path.values())
        sent = _named_in([operation.get("requestBody") for operation in operations])
        while inner := _named_in([schemas[name] for name in sent]) - sent:
            sent |= inner
        for name in schemas.keys() - sent:
            if "properties" in schemas[name]:
                schemas[name]["required"] = list(schemas[name]["properties"])
        return document


def _named_in(part: object) -> set[str]:
    return set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(part)))


def _with_pages_named(document: dict[str, Any]) -> dict[str, Any]:
    """Call a page's schema by its title, such as `FactPage`, and not `Page_Fact_`."""
    schemas = document["components"]["schemas"]
    written = re.sub(r"\bPage_\w+", lambda name: schemas[name[0]]["title"], json.dumps(document))
    return dict(json.loads(written))
