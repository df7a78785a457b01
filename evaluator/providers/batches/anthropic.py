"""Anthropic's Message Batches. A batch has no place for a name, and needs no upload."""

from collections.abc import Generator
from urllib.parse import quote

from evaluator.providers.batches.base import (
    BatchApi,
    HttpRequest,
    HttpResponse,
    Remote,
    Result,
    State,
    text,
)
from evaluator.providers.formats.base import Json, count, section

_ROUTE = "/v1/messages/batches"
_HEAD, _TAIL = b'{"requests":[', b"]}"


class AnthropicBatches(BatchApi):
    max_calls = 100_000
    max_bytes = 256_000_000 - len(_HEAD + _TAIL)
    separator = b","
    keeps_names = False

    def entry(self, custom_id: str, body: Json) -> Json:
        return {"custom_id": custom_id, "params": body}

    def submit(self, name: str, size: int) -> Generator[HttpRequest, HttpResponse, HttpRequest]:
        yield from ()
        return HttpRequest("POST", self.endpoint.url(_ROUTE), _HEAD, carries_calls=True, tail=_TAIL)

    def get(self, batch_id: str) -> HttpRequest:
        return HttpRequest("GET", self._url(batch_id))

    def cancel(self, batch_id: str) -> HttpRequest:
        return HttpRequest("POST", self._url(batch_id, "/cancel"))

    def page(self, cursor: str | None) -> HttpRequest:
        after = f"after_id={quote(cursor, '')}&" if cursor else ""
        return HttpRequest("GET", self.endpoint.url(f"{_ROUTE}?{after}limit=100"))

    def read_batch(self, document: Json) -> Remote:
        batch_id, counts = text(document["id"]), section(document, "request_counts")
        state: State = "completed"
        if document["processing_status"] != "ended":
            state = "running"
        elif counts.get("canceled"):
            state = "cancelled"
        elif counts.get("expired"):
            state = "expired"
        # Not `results_url`, which bypasses a gateway and could take the key to another host.
        results = HttpRequest("GET", self._url(batch_id, "/results"))
        calls = sum(count(each) or 0 for each in counts.values())
        return Remote(batch_id, state, calls=calls or None, results=(results,))

    def read_result(self, line: Json) -> Result:
        result = line["result"]
        match result["type"]:
            case "succeeded":
                document = result["message"]
            case "errored":
                document = {"error": result["error"]}
            case ending:
                document = {"error": {"message": f"the call was never made ({ending})"}}
        return Result(text(line["custom_id"]), 200, document)

    def _url(self, batch_id: str, action: str = "") -> str:
        return self.endpoint.url(f"{_ROUTE}/{quote(batch_id, '')}{action}")
