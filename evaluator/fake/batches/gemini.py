"""Gemini's resumable uploads and batches. Calls are taken from a file, not inline."""

from aiohttp import web

from evaluator.fake.apis.base import Json, message_of
from evaluator.fake.batches.base import BatchRoutes
from evaluator.fake.batches.state import Batch
from evaluator.fake.script import Answer, Fault

_STATES = {None: "RUNNING", "completed": "SUCCEEDED"}
_RPC_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 429: 8, 503: 14}
_INTERNAL = 13


class GeminiRoutes(BatchRoutes):
    apis = ("gemini",)
    id_prefix = "b"
    path = "/v1beta/batches"
    page_fields = ("pageToken", "pageSize")
    cancel_suffix = ":cancel"

    def own_routes(self) -> list[web.RouteDef]:
        create = "/v1beta/models/{model:.+}:batchGenerateContent"
        download = "/{prefix:(?:download/)?}v1beta/files/batch-{id}:download"
        return [
            self.route("POST", "/upload/v1beta/files", "upload", self._upload),
            self.route("POST", create, "create", self._create),
            self.route("GET", download, "results", self.download),
        ]

    def describe(self, batch: Batch, http: web.Request) -> Json:
        state = _STATES.get(batch.state) or str(batch.state).upper()
        counts = {
            "requestCount": str(len(batch.requests)),
            "successfulRequestCount": str(batch.count(Answer)),
            "failedRequestCount": str(batch.count(Fault)),
        }
        metadata = {**batch.fields, "state": f"BATCH_STATE_{state}", "batchStats": counts}
        operation: Json = {"name": f"batches/{batch.id}", "metadata": metadata}
        if batch.state and batch.error:
            operation["error"] = _status(batch.error)
        elif batch.state == "completed" or batch.count(Answer):
            operation["response"] = metadata["output"] = {
                "responsesFile": f"files/batch-{batch.id}"
            }
        return operation | ({"done": True} if batch.state else {})

    def line(self, batch: Batch, custom_id: str, result: Answer | Fault | None) -> Json:
        if isinstance(result, Answer):
            return {"key": custom_id, "response": batch.document(custom_id, result)}
        return {"key": custom_id, "error": _status(result or Fault(500, "It was not executed."))}

    async def _upload(self, http: web.Request) -> web.Response:
        files, command = self.batches.files, http.headers["x-goog-upload-command"]
        if command == "start":
            if http.headers["x-goog-upload-protocol"] != "resumable":
                raise ValueError("only resumable uploads are served")
            number = len(files) + 1
            files[f"files/{number}"] = b""
            url = http.url.with_query(upload_id=number, upload_protocol="resumable")
            return web.Response(body=b"", headers={"x-goog-upload-url": str(url)})
        name = f"files/{http.query['upload_id']}"
        if int(http.headers["x-goog-upload-offset"]) != len(files[name]):
            raise ValueError("the offset is not where the upload stands")
        files[name] += await http.read()
        return web.json_response(
            {"file": {"name": name, "state": "ACTIVE"}},
            headers={"x-goog-upload-status": "final" if "finalize" in command else "active"},
        )

    async def _create(self, http: web.Request) -> web.Response:
        fields = (await http.json())["batch"]
        lines = self.lines_of(fields["inputConfig"]["fileName"])
        calls = [(line["key"], line["request"]) for line in lines]
        return await self.create(http, "gemini", calls, fields)

    def page(self, batches: list[Json], cursor: str | None) -> Json:
        fields = {"operations": batches, "nextPageToken": cursor}
        return {name: value for name, value in fields.items() if value}


def _status(fault: Fault) -> Json:
    return {"code": _RPC_CODES.get(fault.status, _INTERNAL), "message": message_of(fault)}
