"""OpenAI's files and batches. A full queue fails a batch after it was accepted."""

from aiohttp import web

from evaluator.fake.apis.base import CREATED, Json, message_of
from evaluator.fake.batches.base import BatchRoutes
from evaluator.fake.batches.state import Batch
from evaluator.fake.script import Answer, Fault
from evaluator.providers.settings import Api

_APIS: dict[str, Api] = {
    "/v1/chat/completions": "openai",
    "/v1/completions": "openai",
    "/v1/responses": "responses",
}


class OpenAIRoutes(BatchRoutes):
    apis = ("openai", "responses")
    id_prefix = "batch_"
    path = "/v1/batches"
    page_fields = ("after", "limit")
    accepts_when_full = True

    def own_routes(self) -> list[web.RouteDef]:
        return [
            self.route("POST", "/v1/files", "upload", self._upload),
            self.route("POST", self.path, "create", self._create),
            self.route("GET", "/v1/files/file-{kind}-{id}/content", "results", self._download),
        ]

    def describe(self, batch: Batch, http: web.Request) -> Json:
        completed = batch.count(Answer)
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
        body = batch.document(custom_id, result)
        return line | {"response": {"status_code": status, "request_id": "req", "body": body}}

    async def _upload(self, http: web.Request) -> web.Response:
        form = await http.post()
        file, file_id = form["file"], f"file-{len(self.batches.files) + 1}"
        is_batch = form["purpose"] == "batch"
        if not (is_batch and isinstance(file, web.FileField) and file.filename.endswith(".jsonl")):
            raise ValueError("expected a .jsonl file whose purpose is batch")
        self.batches.files[file_id] = data = file.file.read()
        fields = {"bytes": len(data), "filename": file.filename, "created_at": CREATED}
        return web.json_response(
            {"id": file_id, "object": "file", "purpose": "batch", "status": "processed", **fields}
        )

    async def _create(self, http: web.Request) -> web.Response:
        body = await http.json()
        lines = self.lines_of(body["input_file_id"])
        routes = {(line["method"], line["url"]) for line in lines}
        if body["completion_window"] != "24h" or routes != {("POST", body["endpoint"])}:
            raise ValueError("the window must be 24h, and each line a POST to the endpoint")
        calls = [(line["custom_id"], line["body"]) for line in lines]
        return await self.create(http, _APIS[body["endpoint"]], calls, body)

    async def _download(self, http: web.Request) -> web.Response:
        kinds = Answer if http.match_info["kind"] == "output" else Fault | None
        return await self.download(http, kinds)
