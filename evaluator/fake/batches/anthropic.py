"""Anthropic's Message Batches. Counts do not move until a batch has ended."""

from types import NoneType

from aiohttp import web

from evaluator.fake.apis.base import Json
from evaluator.fake.batches.base import BatchRoutes, count_of
from evaluator.fake.batches.state import Batch
from evaluator.fake.script import Answer, Fault

_ROUTE = "/v1/messages/batches"
_TIME = "2027-01-15T08:00:00Z"


class AnthropicRoutes(BatchRoutes):
    apis = ("anthropic",)
    id_prefix = "msgbatch_"

    def routes(self) -> list[web.RouteDef]:
        return [
            self.route("POST", _ROUTE, "create", self._create),
            self.route("GET", _ROUTE, "list", self._list),
            self.route("GET", _ROUTE + "/{id}", "get", self.get),
            self.route("POST", _ROUTE + "/{id}/cancel", "cancel", self.cancel),
            self.route("GET", _ROUTE + "/{id}/results", "results", self.download),
        ]

    def describe(self, batch: Batch, http: web.Request) -> Json:
        counts = {
            "processing": 0 if batch.state else len(batch.requests),
            "succeeded": count_of(batch, Answer),
            "errored": count_of(batch, Fault),
            "canceled": 0,
            "expired": 0,
            _unanswered_status(batch): count_of(batch, NoneType),
        }
        running = "canceling" if batch.ending == "cancelled" else "in_progress"
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": _TIME,
            "expires_at": _TIME,
            "processing_status": "ended" if batch.state else running,
            "request_counts": counts,
            "results_url": batch.state and f"{http.url.origin()}{_ROUTE}/{batch.id}/results",
        }

    def line(self, batch: Batch, custom_id: str, result: Answer | Fault | None) -> Json:
        outcome: Json = {"type": _unanswered_status(batch)}
        if isinstance(result, Answer):
            outcome = {"type": "succeeded", "message": self.document(batch, custom_id, result)}
        elif result is not None:
            outcome = {"type": "errored", "error": self.document(batch, custom_id, result)}
        return {"custom_id": custom_id, "result": outcome}

    async def _create(self, http: web.Request) -> web.Response:
        requests = (await http.json())["requests"]
        self.require_room(len(requests))
        batch = self.create("anthropic", ((r["custom_id"], r["params"]) for r in requests), {})
        return web.json_response(self.describe(batch, http))

    async def _list(self, http: web.Request) -> web.Response:
        data, last = await self.page(http, http.query.get("after_id"), http.query.get("limit"))
        ends = {"first_id": data[0]["id"], "last_id": data[-1]["id"]} if data else {}
        return web.json_response({"data": data, "has_more": last is not None, **ends})


def _unanswered_status(batch: Batch) -> str:
    return "canceled" if batch.ending == "cancelled" else "expired"
