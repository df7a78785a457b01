"""Gemini's Batch API. Calls always go up as a file, so that results come back as a stream."""

import re
from urllib.parse import quote, urlsplit

from evaluator.core import jsonio
from evaluator.providers.batches.base import BatchApi, BatchResult, HttpRequest, Remote, Send, State
from evaluator.providers.documents import Json, required_id, section

# By the last word: the service says BATCH_STATE_ where its documentation says JOB_STATE_.
_ENDINGS: dict[str, State] = {
    "SUCCEEDED": "completed",
    "EXPIRED": "expired",
    "CANCELLED": "cancelled",
    "FAILED": "failed",
}
# Errors inside a batch carry the codes of google.rpc.Code. Any other is a server error.
_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}
_MIME_TYPE = "application/jsonl"


class GeminiBatches(BatchApi):
    route = "/v1beta/batches"
    cursor_field = "pageToken"
    page_size_field = "pageSize"
    cancel_suffix = ":cancel"
    max_calls = 100_000  # our own limit: the API has one only on bytes
    max_bytes = 2_000_000_000

    def entry(self, custom_id: str, body: Json) -> Json:
        return {"key": custom_id, "request": body}

    async def upload(self, name: str, size: int, send: Send) -> HttpRequest:
        url = self._media_url("upload", "files")
        file = {"displayName": name, "mimeType": _MIME_TYPE, "sizeBytes": size}
        start = {
            "x-goog-upload-protocol": "resumable",
            "x-goog-upload-command": "start",
            "x-goog-upload-header-content-length": str(size),
            "x-goog-upload-header-content-type": _MIME_TYPE,
        }
        started = await send(HttpRequest("POST", url, jsonio.dumps({"file": file}), headers=start))
        # Only the upload's id is taken from the answer, so the data and key stay on this host.
        session = urlsplit(started.headers["x-goog-upload-url"]).query
        url = self._media_url("upload", f"files?{session}")
        finish = {"x-goog-upload-command": "upload, finalize", "x-goog-upload-offset": "0"}
        uploaded = await send(HttpRequest("POST", url, carries_calls=True, headers=finish))
        source = {"fileName": required_id(uploaded.document["file"]["name"])}
        return HttpRequest(
            "POST",
            self.wire.url.replace(":generateContent", ":batchGenerateContent"),
            jsonio.dumps({"batch": {"displayName": name, "inputConfig": source}}),
        )

    def batch_url(self, batch_id: str, suffix: str = "") -> str:
        return super().batch_url(batch_id.removeprefix("batches/"), suffix)

    def read_batch(self, document: Json) -> Remote:
        metadata = section(document, "metadata")
        state = _ENDINGS.get(metadata.get("state", "").rpartition("_")[2], "running")
        output = section(metadata, "output") or section(document, "response")
        file, counts = output.get("responsesFile"), section(metadata, "batchStats")
        if state == "completed" and not file:
            state = "running"  # its replies are paid for, and their file has yet to appear
        download = file and self._media_url("download", f"{quote(file)}:download?alt=media")
        return Remote(
            required_id(document["name"]),
            state,
            name=metadata.get("displayName"),
            done=sum(int(counts.get(f"{k}RequestCount", 0)) for k in ("successful", "failed")),
            result_urls=(download,) if download else (),
            error=_error("", section(document, "error")) if state == "failed" else None,
        )

    def read_page(self, document: Json) -> tuple[list[Remote], str | None]:
        if document and document.keys().isdisjoint({"operations", "nextPageToken"}):
            raise ValueError("only an empty list leaves out both")
        batches = [self.read_batch(each) for each in document.get("operations", ())]
        return batches, document.get("nextPageToken") or None

    def read_result(self, line: Json) -> BatchResult:
        if "response" in line:
            return BatchResult(required_id(line["key"]), 200, line["response"])
        return _error(required_id(line["key"]), section(line, "error") or section(line, "status"))

    def _media_url(self, direction: str, path: str) -> str:
        """Files travel by routes that have a word before the version."""
        url = self.endpoint.url(f"/v1beta/{path}")
        return re.sub(r"(?=/v1\w*/files)", f"/{direction}", url, count=1)


def _error(custom_id: str, error: Json) -> BatchResult:
    code = error.get("code")
    status = code if code in range(400, 600) else _STATUSES.get(code or 0, 500)
    return BatchResult(custom_id, status or 500, {"error": error})
