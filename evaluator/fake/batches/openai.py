"""OpenAI's files and batches. A full queue fails a batch after it was accepted."""

from aiohttp import web

from evaluator.fake.apis.base import CREATED, Json, message_of
from evaluator.fake.batches.base import QUEUE_FULL, BatchRoutes, count_of, lines_of
from evaluator.fake.batches.state import Batch
from evaluator.fake.script import Answer, Fault
from evaluator.providers.settings import Api

_APIS: dict[str, Api] = {"/v1/chat/completions": "openai", "/v1/responses": "responses"}


class OpenAIRoutes(BatchRoutes):
    apis = ("openai", "responses")
    id_prefix = "batch_"

    def routes(self) -> list[web.RouteDef]:
        return [
            self.route("POST", "/v1/files", "upload", self._upload),
            self.route("GET", "/v1/files/file-{kind}-{id}/content", "results", self._download),
            self.route("POST", "/v1/batches", "create", self._create),
            self.route("GET", "/v1/batches", "list", self._list),
            self.route("GET", "/v1/batches/{id}", "get", self.get),
            self.route("POST", "/v1/batches/{id}/cancel", "cancel", self.cancel),
        ]

    def describe(self, batch: Batch, http: web.Request) -> Json:
        completed = count_of(batch, Answer)
        failed = len(batch.results or ()) - completed
        error = batch.state and batch.error
        errors = error and [{"code": error.code or "invalid_request", "message": message_of(error)}]
        return {
            **batch.fields,
            "id": batch.id,
            "object": "batch",
            "created_at": CREATED,
            "status": batch.state
            or ("cancelling" if batch.ending == "cancelled" else "validating"),
            "output_file_id": f"file-output-{batch.id}" if completed else None,
            "error_file_id": f"file-errors-{batch.id}" if failed else None,
            "errors": errors and {"object": "list", "data": errors},
            "request_counts": {
                "total": len(batch.requests),
                "completed": completed,
                "failed": failed,
            },
        }

    def line(self, batch: Batch, custom_id: str, result: Answer | Fault | None) -> Json:
        line: Json = {"id": "batch_req", "custom_id": custom_id, "response": None, "error": None}
        if result is None:
            error = {"code": f"batch_{batch.ending}", "message": "This request was not executed."}
            return line | {"error": error}
        status = result.status if isinstance(result, Fault) else 200
        body = self.document(batch, custom_id, result)
        return line | {"response": {"status_code": status, "request_id": "req", "body": body}}

    async def _upload(self, http: web.Request) -> web.Response:
        form = await http.post()
        file, file_id = form["file"], f"file-{len(self.batches.files) + 1}"
        is_lines = isinstance(file, web.FileField) and file.filename.endswith(".jsonl")
        if form["purpose"] != "batch" or not is_lines:
            raise ValueError("expected a .jsonl file whose purpose is batch")
        assert isinstance(file, web.FileField)
        self.batches.files[file_id] = data = file.file.read()
        fields = {"bytes": len(data), "filename": file.filename, "created_at": CREATED}
        return web.json_response(
            {"id": file_id, "object": "file", "purpose": "batch", "status": "processed", **fields}
        )

    async def _create(self, http: web.Request) -> web.Response:
        body = await http.json()
        lines = lines_of(self.batches.files[body["input_file_id"]])
        routes = {(line["method"], line["url"]) for line in lines}
        if body["completion_window"] != "24h" or routes != {("POST", body["endpoint"])}:
            raise ValueError("the window must be 24h, and each line a POST to the endpoint")
        has_room = self.batches.has_room_for(len(lines))
        calls = ((line["custom_id"], line["body"]) for line in lines)
        batch = self.create(_APIS[body["endpoint"]], calls, body)
        described = self.describe(batch, http)
        if not has_room:
            batch.end("failed", error=QUEUE_FULL)
            await self.advance(batch)
        return web.json_response(described)

    async def _list(self, http: web.Request) -> web.Response:
        data, last = await self.page(http, http.query.get("after"), http.query.get("limit"))
        return web.json_response({"object": "list", "data": data, "has_more": last is not None})

    async def _download(self, http: web.Request) -> web.Response:
        kinds = Answer if http.match_info["kind"] == "output" else Fault | None
        return await self.download(http, kinds)
