"""Keeps a Google access token fresh during a run. It is fetched off the event loop.

No message quotes google-auth's errors, since those can hold a key.
"""

import asyncio
import math
import re
import time
import warnings
from contextlib import AsyncExitStack
from datetime import UTC
from typing import Any

import anyio
from anyio.abc import TaskGroup

from evaluator.core.calls import Cause, Failure
from evaluator.core.errors import InputError, missing_extra
from evaluator.core.request import Request
from evaluator.engine.backends.base import Attempt
from evaluator.engine.backends.model import ModelBackend
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.presets import CREDENTIALS_ENV

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_RETRY_SECONDS = 1.0
_OAUTH_ERROR = re.compile(r"\b(invalid_[a-z]{1,12}|[a-z]{1,12}_client|access_denied)\b")


def load_credentials(endpoint: Endpoint) -> Any:
    """Read the file that the endpoint names, or else find Google's default credentials."""
    try:
        import google.auth.transport.requests
    except ImportError:
        raise missing_extra("vertex", f'The provider "{endpoint.name}"') from None
    auth: Any = google.auth
    file = endpoint.credentials_file
    try:
        with warnings.catch_warnings(action="ignore"):  # about files from untrusted sources
            found = (
                auth.load_credentials_from_file(file, _SCOPES) if file else auth.default(_SCOPES)
            )
    except Exception:  # a file of the wrong shape raises all kinds
        problem = f"cannot read the file in {CREDENTIALS_ENV}" if file else "found no credentials"
        raise InputError(
            f'provider "{endpoint.name}" {problem}. Set {CREDENTIALS_ENV} to the path of a service '
            "account's JSON key, or unset it and run `gcloud auth application-default login`."
        ) from None
    return found[0]


class TokenBackend(ModelBackend):
    """Sends through another back end, and renews its token halfway through each one's life."""

    def __init__(self, model: ResolvedModel, inner: ModelBackend) -> None:
        super().__init__(model)
        self._inner, self._fetching = inner, asyncio.Lock()
        self._serial = 0  # of the token in use
        self._renew_at = self._expires = 0.0  # by the wall clock, which runs on during sleep
        self._failure = Failure(Cause.SERVER, "the access token expired as soon as it was issued")

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        self._credentials = await anyio.to_thread.run_sync(load_credentials, self._model.endpoint)
        await self._inner.open(resources, tasks)

    async def send(self, request: Request) -> Attempt:
        for _ in range(2):  # a token can be revoked early, so a 401 gets one new token
            if time.time() >= self._renew_at:
                await self._renew()
            if time.time() >= self._expires:
                return self._failure, None
            serial = self._serial
            outcome, limits = await self._inner.send(request)
            if not (isinstance(outcome, Failure) and outcome.status == 401):
                break
            if serial == self._serial:
                self._renew_at = self._expires = 0
        return outcome, limits

    async def _renew(self) -> None:
        if self._fetching.locked() and time.time() < self._expires:
            return  # the old token will do meanwhile
        async with self._fetching:
            if time.time() < self._renew_at:
                return
            failure = await anyio.to_thread.run_sync(self._fetch, abandon_on_cancel=True)
            now, credentials = time.time(), self._credentials
            if failure is not None:
                self._failure, self._renew_at = failure, now + _RETRY_SECONDS
                return
            expiry = credentials.expiry
            self._expires = expiry.replace(tzinfo=UTC).timestamp() if expiry else math.inf
            self._renew_at = now + max((self._expires - now) / 2, _RETRY_SECONDS)
            self._serial += 1
            self.secrets = (*self.secrets, credentials.token)
            headers: dict[str, str] = {}
            credentials.apply(headers)
            endpoint = self._model.endpoint.with_headers(headers, self.secrets)
            self._inner.use(self._model.at(endpoint))

    def _fetch(self) -> Failure | None:
        from google.auth.transport import requests

        try:
            self._credentials.refresh(requests.Request())
        except Exception as error:
            if refusal := _OAUTH_ERROR.search(str(error)):
                return Failure(Cause.AUTH, f"Google refused an access token ({refusal[0]})")
            name = type(error).__name__
            return Failure(Cause.UNREACHABLE, f"cannot get an access token from Google ({name})")
        return None
