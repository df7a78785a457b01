"""Vertex and Google's token endpoint on loopback, with a made-up service account."""

import json
import time
from functools import cache

from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from evaluator.fake import FakeProvider, Fault
from tests.lab import right_answer

TOKEN = "ya29.made-up-access-token-"


@cache
def _private_key():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


class Google:
    """Issues tokens that last `lifetime` seconds, and answers only calls with a live one."""

    def __init__(self, lab, lifetime=3600):
        self.lifetime, self.script = lifetime, right_answer
        self.skipped = 0  # seconds by which its clock is ahead
        self.refusal = None  # the token endpoint's status and error
        self.tokens, self.calls, self.unauthorized = {}, [], 0
        self.fake = fake = FakeProvider(self._answer)
        fake.routes.append(web.post("/token", self._issue))
        lab.enter_context(fake)
        self.url = f"http://127.0.0.1:{fake.port}"
        self.account = {
            "type": "service_account",
            "client_email": "nobody@example.test",
            "private_key": _private_key(),
            "token_uri": f"{self.url}/token",
        }
        (lab.folder / "account.json").write_text(json.dumps(self.account))
        self.variables = {
            "GOOGLE_APPLICATION_CREDENTIALS": str(lab.folder / "account.json"),
            "GOOGLE_CLOUD_PROJECT": "mine",
            "GOOGLE_CLOUD_LOCATION": "global",
            "GOOGLE_VERTEX_BASE_URL": self.url,
        }

    def time(self):
        return time.time() + self.skipped

    async def _issue(self, _):
        if self.refusal:
            return web.json_response({"error": self.refusal[1]}, status=self.refusal[0])
        token = f"{TOKEN}{len(self.tokens)}."
        self.tokens[token] = self.time() + self.lifetime
        return web.json_response(
            {"access_token": token, "expires_in": self.skipped + self.lifetime}
        )

    def _answer(self, request):
        token = request.headers["authorization"].removeprefix("Bearer ")
        if self.tokens.get(token, 0) < self.time():
            self.unauthorized += 1
            return Fault(401, f"{token} has expired")
        self.calls.append((token, request))
        return self.script(request)
