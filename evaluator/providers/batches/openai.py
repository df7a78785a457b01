"""OpenAI's Batch API, for Chat Completions, Responses and Completions."""

from typing import get_args
from urllib.parse import quote

from evaluator.core import jsonio
from evaluator.providers.batches.base import BatchApi, BatchResult, HttpRequest, Remote, Send, State
from evaluator.providers.documents import Json, count, required_id, section

_QUEUE_FULL = ("token_limit_exceeded", "request_limit_exceeded")


class OpenAIBatches(BatchApi):
    route = "/batches"
    cursor_field = "after"
    max_calls = 50_000
    max_bytes = 200_000_000
    _has_completions = False  # a model's batches hold either only those, or none

    @property
    def _call_route(self) -> str:
        if self._has_completions:
            return "/v1/completions"
        return "/v1/responses" if self.endpoint.api == "responses" else "/v1/chat/completions"

    def entry(self, custom_id: str, body: Json) -> Json:
        self._has_completions = self.endpoint.api == "openai" and "messages" not in body
        return {"custom_id": custom_id, "method": "POST", "url": self._call_route, "body": body}

    async def upload(self, name: str, size: int, send: Send) -> HttpRequest:
        # A boundary counts only after a carriage return, which JSON lines never hold.
        part = f"--{name}\r\nContent-Disposition: form-data; name="
        head = (
            f'{part}"purpose"\r\n\r\nbatch\r\n'
            f'{part}"file"; filename="{name}.jsonl"\r\n'
            "Content-Type: application/octet-stream\r\n\r\n"
        )
        upload = HttpRequest(
            "POST",
            self.endpoint.url("/files"),
            head.encode(),
            carries_calls=True,
            tail=f"\r\n--{name}--\r\n".encode(),
            headers={"content-type": f"multipart/form-data; boundary={name}"},
        )
        body = {
            "input_file_id": required_id((await send(upload)).document["id"]),
            "endpoint": self._call_route,
            "completion_window": "24h",
            "metadata": {"name": name},
        }
        return HttpRequest("POST", self.endpoint.url(self.route), jsonio.dumps(body))

    def read_batch(self, document: Json) -> Remote:
        counts = section(document, "request_counts")
        completed, failed = (count(counts.get(each)) or 0 for each in ("completed", "failed"))
        output, errors = document.get("output_file_id"), document.get("error_file_id")
        state: State = document["status"] if document["status"] in get_args(State) else "running"
        if completed and not output and state != "failed":
            state = "running"  # its replies are paid for, and their file has yet to appear
        return Remote(
            required_id(document["id"]),
            state,
            name=section(document, "metadata").get("name"),
            done=completed + failed,
            result_urls=tuple(
                self.endpoint.url(f"/files/{quote(file, '')}/content")
                for file in filter(None, (output, errors))
            ),
            error=_error(document) if state == "failed" else None,
        )

    def read_result(self, line: Json) -> BatchResult:
        custom_id = required_id(line["custom_id"])
        if response := line.get("response"):
            return BatchResult(custom_id, int(response["status_code"]), response["body"])
        return BatchResult(custom_id, 200, {"error": line["error"]})


def _error(document: Json) -> BatchResult:
    first = (section(document, "errors").get("data") or [{"message": "no reason was given"}])[0]
    return BatchResult("", 429 if first.get("code") in _QUEUE_FULL else 400, {"error": first})
