"""Anthropic's Message Batches. A batch has no field for a name, and needs no upload."""

from evaluator.providers.batches.base import BatchApi, BatchResult, HttpRequest, Remote, Send, State
from evaluator.providers.documents import Json, count, required_id, section

_HEAD, _TAIL = b'{"requests":[', b"]}"


class AnthropicBatches(BatchApi):
    route = "/v1/messages/batches"
    cursor_field = "after_id"
    max_calls = 100_000
    max_bytes = 256_000_000 - len(_HEAD + _TAIL)
    separator = b","
    keeps_names = False

    def entry(self, custom_id: str, body: Json) -> Json:
        return {"custom_id": custom_id, "params": body}

    async def upload(self, name: str, size: int, send: Send) -> HttpRequest:
        url = self.endpoint.url(self.route)
        return HttpRequest("POST", url, _HEAD, carries_calls=True, tail=_TAIL)

    def read_batch(self, document: Json) -> Remote:
        batch_id, counts = required_id(document["id"]), section(document, "request_counts")
        state: State = "completed"
        if document["processing_status"] != "ended":
            state = "running"
        elif counts.get("canceled"):
            state = "cancelled"
        elif counts.get("expired"):
            state = "expired"
        # Not `results_url`, which bypasses a gateway and could take the key to another host.
        results = self.batch_url(batch_id, "/results")
        calls = sum(count(each) or 0 for each in counts.values())
        return Remote(batch_id, state, calls=calls or None, result_urls=(results,))

    def read_result(self, line: Json) -> BatchResult:
        result = line["result"]
        match result["type"]:
            case "succeeded":
                document = result["message"]
            case "errored":
                document = {"error": result["error"]}
            case ending:
                document = {"error": {"message": f"the call was never made ({ending})"}}
        return BatchResult(required_id(line["custom_id"]), 200, document)
