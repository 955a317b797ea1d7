"""A real PostgreSQL with pgvector, and stand-ins for Qdrant's server, Weaviate and Pinecone, all on loopback.

The stand-ins for Weaviate and Pinecone are written from their API docs, and refuse what is past the limits there.
Qdrant's passes each request to the client's own local mode.
"""

import json
import os
import re
import threading
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np

from tests.servers import Postgres, free_port

KEY = "s3cret-key"


class Pgvector(Postgres):
    @staticmethod
    def programs():
        if control := max(Path("/usr/share/postgresql").glob("*/extension/vector.control"), default=None):
            return Path("/usr/lib/postgresql", control.parents[1].name, "bin")
        programs = Path(os.environ.get("AGENT_MEMORY_TEST_PGVECTOR", "/opt/pgvector"), "bin")
        return programs if (programs / "initdb").exists() else None

    @classmethod
    def missing(cls):
        how = "micromamba create -p /opt/pgvector -c conda-forge postgresql pgvector"
        return None if cls.programs() else f"pgvector is not installed ({how})"


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def _require(condition, message, status=400):
    if not condition:
        raise Refused(status, message)


def _nearest(entries, vector, k):
    """`entries` maps an id to a vector and its fields."""
    scores = {key: float(np.dot(values, vector) / np.linalg.norm(values)) for key, (values, _) in entries.items()}
    return sorted(scores.items(), key=lambda pair: -pair[1])[:k]


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        stand_in, url = self.server.stand_in, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            key = self.headers.get(stand_in.key_header, "")
            _require(KEY in key, f"Unauthorized: {key}", 401)  # As a careless gateway might.
            _require(len(body) <= stand_in.request_bytes, "The request is too large")
            _require(len(self.path) <= 16_000, "The URI is too long", 414)
            with stand_in.turn:
                answer = stand_in.answer(self.command, url.path, parse_qs(url.query), json.loads(body or "null"))
            status = 200
        except Refused as error:
            status, answer = error.status, {"error": [{"message": str(error)}]}
        content = b"" if self.command == "HEAD" else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = serve

    def log_message(self, *_):
        pass


class _StandIn:
    """Use as a context manager. `stop` and `start` keep the port and the data."""

    request_bytes = 32 << 20
    may_delete = True

    def __enter__(self):
        self.port, self.turn = free_port(), threading.RLock()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._http.stand_in = self
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    @property
    def url(self):
        return f"{type(self).__name__.lower()}+http://:{KEY}@127.0.0.1:{self.port}"


class Pinecone(_StandIn):
    """One serverless index on the Starter plan. A write shows only after `lag` more reads."""

    key_header, request_bytes = "Api-Key", 2 << 20

    def __init__(self, dimensions=384, lag=2):
        self.dimensions, self.lag, self.namespaces, self._log, self.filters = dimensions, lag, {}, [], []

    def texts(self):
        return sorted(fields["text"] for entries in self.namespaces.values() for _, fields in entries.values())

    def answer(self, method, path, query, body):
        name = body["namespace"] if body else query["namespace"][0]
        if path == "/vectors/upsert":
            return self._upsert(name, body["vectors"])
        if path == "/vectors/delete":
            _require(self.may_delete, "Forbidden", 403)
            _require(name in self.namespaces, "Namespace not found", 404)
            _require(len(body.get("ids", ())) <= 1000, "At most 1,000 ids")
            self._log.append([self.lag, name, None if body.get("deleteAll") else dict.fromkeys(body["ids"])])
            return {}
        self._catch_up()
        entries = self.namespaces.get(name, {})
        if path == "/vectors/list":
            start, limit = int(query.get("paginationToken", [0])[0]), int(query.get("limit", [100])[0])
            _require(limit <= 100, "At most 100 ids a page")
            page = {"vectors": [{"id": key} for key in sorted(entries)[start : start + limit]], "namespace": name}
            return page | ({"pagination": {"next": str(start + limit)}} if start + limit < len(entries) else {})
        if path == "/vectors/fetch":
            _require(len(query["ids"]) <= 1000, "At most 1,000 ids")
            found = {key: {"id": key, "values": entries[key][0]} for key in query["ids"] if key in entries}
            return {"vectors": found, "namespace": name, "usage": {"readUnits": 1}}
        _require(path == "/query", "Not found", 404)
        _require(body["topK"] <= 10_000 and len(body["vector"]) == self.dimensions, "Bad query")
        for field, condition in body.get("filter", {}).items():
            self.filters.append(field)
            entries = {key: entry for key, entry in entries.items() if entry[1][field] in condition["$in"]}
        nearest = _nearest(entries, np.array(body["vector"]), body["topK"])
        return {"matches": [{"id": key, "score": score, "metadata": entries[key][1]} for key, score in nearest]}

    def _upsert(self, name, vectors):
        _require(len(vectors) <= 1000 and name.isascii() and len(name) <= 512, "Bad batch")
        _require(name in self.namespaces or len(self.namespaces) < 100, "Too many namespaces")
        for each in vectors:
            _require(each["id"].isascii() and len(each["id"]) <= 512, "Bad id")
            _require(len(each["values"]) == self.dimensions and any(each["values"]), "Bad vector")
            _require(len(json.dumps(each["metadata"], ensure_ascii=False).encode()) <= 40_960, "Too much metadata")
            _require(None not in each["metadata"].values(), "Null metadata")
        self.namespaces.setdefault(name, {})
        self._log.append([self.lag, name, {each["id"]: (each["values"], each["metadata"]) for each in vectors}])
        return {"upsertedCount": len(vectors)}

    def _catch_up(self):
        while self._log and self._log[0][0] <= 0:
            _, name, changes = self._log.pop(0)
            if changes is None:
                self.namespaces.pop(name, None)
            else:
                entries = self.namespaces.get(name, {}) | changes
                self.namespaces[name] = {key: entry for key, entry in entries.items() if entry}
        for write in self._log:
            write[0] -= 1


class Weaviate(_StandIn):
    """The schema and tenants over HTTP, and objects over gRPC, by the protocol files that the client ships."""

    key_header = "Authorization"

    def __init__(self):
        self.classes, self.tenants, self.filters, self.grpc_port = {}, {}, [], free_port()

    @property
    def url(self):
        return f"{super().url}?grpc={self.grpc_port}"

    def texts(self):
        return sorted(fields["text"] for entries in self.tenants.values() for _, fields in entries.values())

    def start(self):
        import grpc
        from weaviate.proto import v1

        def handler(method, request_type):
            def call(request, context):
                try:
                    with self.turn:
                        return method(request, v1)
                except Refused as error:
                    context.abort(grpc.StatusCode.UNKNOWN, str(error))

            return grpc.unary_unary_rpc_method_handler(call, request_type.FromString, lambda r: r.SerializeToString())

        methods = {
            "Search": handler(self._search, v1.search_get_pb2.SearchRequest),
            "BatchObjects": handler(self._insert, v1.batch_pb2.BatchObjectsRequest),
            "BatchDelete": handler(self._delete, v1.batch_delete_pb2.BatchDeleteRequest),
        }
        service = grpc.method_handlers_generic_handler("weaviate.v1.Weaviate", methods)
        self._grpc = grpc.server(ThreadPoolExecutor(2), [service])
        self._grpc.add_insecure_port(f"127.0.0.1:{self.grpc_port}")
        self._grpc.start()
        super().start()

    def stop(self):
        self.stop_grpc()
        super().stop()

    def stop_grpc(self):
        self._grpc.stop(0).wait()

    def answer(self, method, path, query, body):
        match method, path.split("/")[2:]:
            case "GET", ["meta"]:
                return {"version": "1.34.0", "modules": {}}
            case "POST", ["schema"]:
                return self._create(body)
            case "GET", ["schema", name] if name in self.classes:
                return self.classes[name]
            case "POST", ["schema", name, "tenants"]:
                _require(self.classes[name]["multiTenancyConfig"]["enabled"], "No multi-tenancy", 422)
                for tenant in body:
                    _require(re.fullmatch(r"[\w-]{1,64}", tenant["name"], re.ASCII), "Bad tenant name", 422)
                    self.tenants.setdefault((name, tenant["name"]), {})
                return body
            case "HEAD", ["schema", name, "tenants", tenant] if (name, tenant) in self.tenants:
                return None
            case "DELETE", ["schema", name, "tenants"]:
                _require(self.may_delete, "Forbidden", 403)
                for tenant in body:
                    self.tenants.pop((name, tenant), None)
                return None
        raise Refused(404, "Not found")

    def _create(self, schema):
        _require(re.fullmatch(r"[A-Z]\w*", schema["class"]) and schema["class"] not in self.classes, "Bad class", 422)
        _require(len(self.classes) < 1000, "Too many collections", 422)
        defaults = {"tokenization": "word", "indexFilterable": True, "indexSearchable": True}
        stopwords = {"preset": "en", "additions": None, "removals": None}
        stopwords |= schema.get("invertedIndexConfig", {}).get("stopwords", {})
        self.classes[schema["class"]] = schema | {
            "properties": [defaults | each for each in schema["properties"]],
            "invertedIndexConfig": {"bm25": {"b": 1, "k1": 1}, "cleanupIntervalSeconds": 60, "stopwords": stopwords},
            "replicationConfig": {"factor": 1},
        }
        return self.classes[schema["class"]]

    def _entries(self, request):
        _require((request.collection, request.tenant) in self.tenants, "tenant not found")
        return self.tenants[request.collection, request.tenant]

    def _insert(self, request, v1):
        reply = v1.batch_pb2.BatchObjectsReply()
        for number, each in enumerate(request.objects):
            try:
                entries, vector = self._entries(each), np.frombuffer(each.vector_bytes, "<f4")
                _require(len(vector) == len(next(iter(entries.values()), [vector])[0]), "Wrong vector length")
                entries[str(uuid.UUID(each.uuid))] = vector, dict(each.properties.non_ref_properties.items())
            except (Refused, ValueError) as error:  # The call succeeds, and lists the objects that failed.
                reply.errors.add(index=number, error=str(error))
        return reply

    def _delete(self, request, v1):
        for key in (gone := self._matching(request, request.filters)):
            del self._entries(request)[key]
        return v1.batch_delete_pb2.BatchDeleteReply(matches=len(gone), successful=len(gone))

    def _matching(self, request, filters):
        entries = self._entries(request)
        if not filters.operator:
            return set(entries)
        if filters.filters:
            parts = [self._matching(request, each) for each in filters.filters]
            return set.intersection(*parts) if filters.operator == filters.OPERATOR_AND else set.union(*parts)
        field, values = filters.target.property, list(filters.value_text_array.values) or [filters.value_text]
        if field == "_id":
            return entries.keys() & values
        self.filters.append(field)
        (whole,) = [
            p["tokenization"] == "field" for p in self.classes[request.collection]["properties"] if p["name"] == field
        ]

        def tokens(text):
            return {text.strip()} if whole else set(re.findall(r"[^\W_]+", text.lower()))

        return {key for key, (_, fields) in entries.items() if any(tokens(v) <= tokens(fields[field]) for v in values)}

    def _search(self, request, v1):
        limit, reply = request.limit or 10, v1.search_get_pb2.SearchReply()
        _require(limit <= 10_000, "query maximum results exceeded")
        entries = {key: self._entries(request)[key] for key in self._matching(request, request.filters)}
        if request.HasField("hybrid_search"):
            hybrid = request.hybrid_search
            vector = np.frombuffer(hybrid.vector_bytes or hybrid.vectors[0].vector_bytes, "<f4")
            found = _nearest(entries, vector, limit)
        else:
            found = [(key, 0) for key in sorted(entries) if key > request.after][:limit]
        for key, score in found:
            result = reply.results.add()
            result.metadata.id_as_bytes = uuid.UUID(key).bytes
            result.metadata.score, result.metadata.score_present = score, True
            for field, value in entries[key][1].items():
                result.properties.non_ref_props.fields[field].text_value = value
        return reply


class Qdrant(_StandIn):
    """The HTTP API in front of local mode. As Qdrant Cloud does, it refuses a filter on a field with no index."""

    key_header = "api-key"

    def __init__(self):
        from qdrant_client import QdrantClient

        self.local, self._indexes, self.filters = QdrantClient(":memory:"), {}, []

    def texts(self):
        pages = (self.local.scroll(each.name, limit=10_000)[0] for each in self.local.get_collections().collections)
        return sorted(point.payload["page_content"] for page in pages for point in page)

    def answer(self, method, path, query, body):
        from pydantic_core import to_jsonable_python

        with warnings.catch_warnings(action="ignore"):
            return {"status": "ok", "time": 0, "result": to_jsonable_python(self._result(method, path, body))}

    def _result(self, method, path, body):
        from qdrant_client import models

        local, (_, _, name, action) = self.local, [*path.split("/", 3), "", ""][:4]
        chosen = models.Filter(**body["filter"]) if body and body.get("filter") else None
        for condition in chosen.must if chosen else ():
            _require(condition.key in self._indexes.get(name, ()), "Index required but not found")
            self.filters.append(condition.key.removeprefix("metadata."))
        match method, action:
            case "GET", "" if not name:
                return local.get_collections()
            case "GET", "exists":
                return {"exists": local.collection_exists(name)}
            case "PUT", "":
                _require(not local.collection_exists(name), "Already exists", 409)
                return local.create_collection(name, models.VectorParams(**body["vectors"]))
            case _ if not local.collection_exists(name):
                raise Refused(404, "Not found")
            case "GET", "":
                indexes = {field: {"data_type": "keyword", "points": 0} for field in self._indexes.get(name, ())}
                return local.get_collection(name).model_dump(exclude_none=True) | {"payload_schema": indexes}
            case "PUT", "index":
                self._indexes.setdefault(name, set()).add(body["field_name"])
                return {"operation_id": 0, "status": "completed"}
            case "PUT", "points":
                return local.upsert(name, [models.PointStruct(**point) for point in body["points"]])
            case "POST", "points":
                return local.retrieve(name, body["ids"], with_payload=False)
            case "POST", "points/scroll":
                points, offset = local.scroll(name, chosen, limit=body["limit"], offset=body.get("offset"))
                return {"points": points, "next_page_offset": offset}
            case "POST", "points/query":
                return local.query_points(name, body["query"]["nearest"], query_filter=chosen, limit=body["limit"])
            case "POST", "points/delete":
                _require(self.may_delete, "Forbidden", 403)
                return local.delete(name, chosen or body["points"])
        raise Refused(404, "Not found")
