"""Anthropic's Message Batches. Counts do not move until a batch has ended."""

from types import NoneType

from aiohttp import web

from evaluator.fake.apis.base import Json
from evaluator.fake.batches.base import BatchRoutes
from evaluator.fake.batches.state import Batch
from evaluator.fake.script import Answer, Fault

_TIME = "2027-01-15T08:00:00Z"


class AnthropicRoutes(BatchRoutes):
    apis = ("anthropic",)
    id_prefix = "msgbatch_"
    path = "/v1/messages/batches"
    page_fields = ("after_id", "limit")

    def own_routes(self) -> list[web.RouteDef]:
        return [
            self.route("POST", self.path, "create", self._create),
            self.route("GET", self.path + "/{id}/results", "results", self.download),
        ]

    def describe(self, batch: Batch, http: web.Request) -> Json:
        counts = {
            "processing": 0 if batch.state else len(batch.requests),
            "succeeded": batch.count(Answer),
            "errored": batch.count(Fault),
            "canceled": 0,
            "expired": 0,
            _unanswered_status(batch): batch.count(NoneType),
        }
        running = "canceling" if batch.ending == "cancelled" else "in_progress"
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": _TIME,
            "expires_at": _TIME,
            "processing_status": "ended" if batch.state else running,
            "request_counts": counts,
            "results_url": batch.state and f"{http.url.origin()}{self.path}/{batch.id}/results",
        }

    def line(self, batch: Batch, custom_id: str, result: Answer | Fault | None) -> Json:
        outcome: Json = {"type": _unanswered_status(batch)}
        if isinstance(result, Answer):
            outcome = {"type": "succeeded", "message": batch.document(custom_id, result)}
        elif result is not None:
            outcome = {"type": "errored", "error": batch.document(custom_id, result)}
        return {"custom_id": custom_id, "result": outcome}

    async def _create(self, http: web.Request) -> web.Response:
        calls = [(each["custom_id"], each["params"]) for each in (await http.json())["requests"]]
        return await self.create(http, "anthropic", calls, {})


def _unanswered_status(batch: Batch) -> str:
    return "canceled" if batch.ending == "cancelled" else "expired"
