"""Resolves a provider's address and credentials. No key is needed yet, and no repr shows one."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import SplitResult, unquote, unquote_plus, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from evaluator.core.errors import InputError, unknown
from evaluator.core.variables import SECRET_NAME, VARIABLE, expand
from evaluator.providers.clouds import for_model
from evaluator.providers.presets import CREDENTIALS_ENV, DECLARED, PRESETS, Preset
from evaluator.providers.redaction import redact
from evaluator.providers.settings import Api, ProviderSettings
from evaluator.providers.urls import is_on_this_machine, is_valid_url

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PUBLIC_QUERY_FIELDS = {"api-version", "api_version"}
_KEY_HEADERS = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}
_VERSION = r"/v1(?:(?:alpha|beta)\d*)?"
_VERSIONED = re.compile(f"[^/]{_VERSION}((/projects/[^/]+/locations/[^/]+)?/publishers/google)?$")
_ROUTE = re.compile(r"/(chat/completions|responses|v1/messages)$")


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A provider's address, credentials and quirks, from its preset, settings and variables."""

    name: str
    api: Api
    public_url: str
    """Without credentials, for run folders and messages. Empty while the address is unknown."""
    missing: str | None
    """Why nothing can be sent yet, as a message for the user."""
    preset: Preset = field(repr=False)
    settings: ProviderSettings = field(repr=False)
    base_url: str = field(repr=False)
    """With its query. Credentials before the host have moved to `headers`."""
    headers: Mapping[str, str] = field(repr=False)
    """The credentials and the user's own headers, by lower-case name."""
    proxy: str | None = field(repr=False)
    """From the settings or else the environment."""
    secrets: tuple[str, ...] = field(repr=False)
    others: tuple["Endpoint", ...] = field(default=(), repr=False)
    """The replicas after this, the first."""
    needs_token: bool = False
    """Whether calls need a Google access token, which `headers` do not hold yet."""
    credentials_file: str = field(default="", repr=False)
    """What to get that token with. Empty for Google's default credentials."""

    @property
    def replicas(self) -> tuple["Endpoint", ...]:
        return (replace(self, others=()), *self.others)

    @property
    def public_urls(self) -> list[str]:
        """Those of all the replicas whose address is known."""
        return [each.public_url for each in self.replicas if each.public_url]

    def with_headers(self, headers: Mapping[str, str], secrets: tuple[str, ...]) -> "Endpoint":
        """Add headers that the user has not set."""
        return replace(self, headers={**headers, **self.headers}, secrets=secrets)

    @property
    def may_queue(self) -> bool:
        """Whether the server may queue calls. Any server can be behind a changed address."""
        return self.preset.self_hosted or self.base_url != self.preset.base_url

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)

    def url(self, path: str) -> str:
        """The address of a route. Both the base URL and `path` may have a query."""
        base, _, own_query = self.base_url.partition("?")
        path, _, query = path.partition("?")
        if _VERSIONED.search(base):  # the base URL's own version wins
            path = re.sub(f"^{_VERSION}", "", path)
        query = "&".join(filter(None, (query, own_query)))
        return f"{base}{path}?{query}" if query else base + path


def resolve_endpoint(
    name: str, settings: ProviderSettings, environ: Mapping[str, str], model: str = ""
) -> Endpoint:
    """Resolve a provider and its replicas. Only a cloud's endpoint depends on the `model`."""
    if not isinstance(settings.base_url, list):
        return _resolve_one(name, settings, environ, model, settings.base_url, "base_url")
    found = [
        _resolve_one(name, settings, environ, model, url, f"base_url[{number}]")
        for number, url in enumerate(settings.base_url)
    ]
    for number, each in enumerate(found):
        if each.base_url and any(each == earlier for earlier in found[:number]):
            raise InputError(
                f"providers.{name}.base_url lists {each.public_url} twice. Remove one."
            )
    secrets = tuple(dict.fromkeys(secret for each in found for secret in each.secrets))
    first, *others = (replace(each, secrets=secrets) for each in found)
    missing = next((each.missing for each in found if each.missing), None)
    return replace(first, others=tuple(others), missing=missing)


def _resolve_one(
    name: str,
    settings: ProviderSettings,
    environ: Mapping[str, str],
    model: str,
    base_url: str | None,
    label: str,
) -> Endpoint:
    preset = PRESETS.get(name, DECLARED)
    if preset.cloud and base_url:  # sweeps declared these names before they were presets
        preset = DECLARED
    if preset is DECLARED and not settings.base_url:
        raise InputError(
            f"{unknown('provider', name, PRESETS)} "
            f"Or declare it: `providers: {{{name}: {{base_url: ...}}}}`."
        )
    resolver = _Resolver(name, environ)
    if preset.cloud:
        preset = resolver.cloud(preset, settings, model)
    api = settings.api or preset.api
    url = resolver.address(preset, base_url, label)
    own_headers = resolver.headers(preset, settings)
    has_other_key = url.username is not None or any(
        SECRET_NAME.search(label) for label in (*own_headers, *re.findall("([^&=]+)=", url.query))
    )
    key = resolver.key(preset, settings, needed=not has_other_key)

    headers = {}
    if key:
        key_header = None if preset.cloud else preset.key_header or _KEY_HEADERS.get(api)
        headers = {key_header: key} if key_header else {"authorization": f"Bearer {key}"}
    if basic := resolver.basic_credentials(url):
        headers["authorization"] = f"Basic {basic}"
    path = _ROUTE.sub("", url.path.rstrip("/"))
    root = preset.root_path.removesuffix("/v1") if api == "anthropic" else preset.root_path
    url = url._replace(
        netloc=url.netloc.rpartition("@")[2],
        path=path or (root if url.netloc else ""),
        fragment="",
    )
    public_url = resolver.public(url)
    proxy = resolver.proxy(settings, url)
    return Endpoint(
        name=name,
        api=api,
        public_url=public_url,
        missing=next(iter(resolver.problems), None),
        preset=preset,
        settings=settings,
        base_url=url.geturl(),
        headers=headers | own_headers,
        proxy=proxy,
        secrets=tuple(dict.fromkeys(filter(None, resolver.secrets))),
        needs_token=preset.cloud == "vertex" and "authorization" not in headers | own_headers,
        credentials_file=environ.get(CREDENTIALS_ENV, "") if preset.cloud == "vertex" else "",
    )


class _Resolver:
    """Reads settings against the environment, and notes each secret and each unset variable."""

    def __init__(self, name: str, environ: Mapping[str, str]) -> None:
        self._name = name
        self._environ = environ
        self._secret_variables: dict[str, str] = {}  # a value -> its ${NAME}
        self.secrets: list[str] = []
        self.problems: list[str] = []

    def cloud(self, preset: Preset, settings: ProviderSettings, model: str) -> Preset:
        if settings.batch:
            raise InputError(
                f"providers.{self._name}.batch: this cloud's batch API is not supported. Remove it."
            )
        return for_model(preset, model, settings.api, self._read, self._lacks)

    def address(self, preset: Preset, base_url: str | None, label: str) -> SplitResult:
        if base_url:
            return self._parse(base_url, f"providers.{self._name}.{label}")
        if preset.url_env and (text := self._read(preset.url_env)):
            return self._parse(text, preset.url_env)
        if preset.url_env and not preset.base_url:
            self._lacks(preset.url_env, "its address")
        return urlsplit(preset.base_url)

    def key(self, preset: Preset, settings: ProviderSettings, *, needed: bool) -> str:
        chosen = settings.api_key_env
        if chosen and not (chosen.isidentifier() and (chosen.isupper() or len(chosen) < 32)):
            # Not quoted, since it is likely the key itself.
            raise InputError(
                f"providers.{self._name}.api_key_env must be the name of an environment variable, "
                "such as LAB_KEY. Put the key in that variable, or in a .env file."
            )
        variables = (chosen,) if chosen else preset.key_envs
        key = next(filter(None, map(self._read, variables)), "")
        if variables and not key and (needed or chosen):
            self._lacks(" or ".join(variables), "a key")
        self.secrets.append(key)
        return key

    def headers(self, preset: Preset, settings: ProviderSettings) -> dict[str, str]:
        headers = {
            label.lower(): value for label, env in preset.header_envs if (value := self._read(env))
        }
        for label, text in settings.headers.items():
            if not _HEADER_NAME.fullmatch(label) or _CONTROL.search(text.strip()):
                raise InputError(
                    f"providers.{self._name}.headers: a name must be one word and a value one "
                    'line, as in `headers: {X-Team: "${TEAM}"}`.'
                )
            value = headers[label.lower()] = self._expand(text.strip(), f"its {label} header")
            self.secrets += [value, *map(self._read, VARIABLE.findall(text))]
            if SECRET_NAME.search(label):
                self.secrets.append(value.rpartition(" ")[2])  # without a scheme, such as Bearer
        return headers

    def basic_credentials(self, url: SplitResult) -> str | None:
        if url.username is None:
            return None
        user, password = unquote(url.username), unquote(url.password or "")
        encoded = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
        # Either half may be the key, but a short name beside a password is only a name.
        self.secrets += [encoded, password, "" if password and len(user) < 12 else user]
        return encoded

    def public(self, url: SplitResult) -> str:
        fields = []
        for pair in filter(None, url.query.split("&")):
            label, _, value = pair.partition("=")
            if label in _PUBLIC_QUERY_FIELDS:
                fields.append(pair)
            else:
                value = value if "=" in pair else pair
                self.secrets += [value, unquote(value), unquote_plus(value)]
        path = url.path
        for value, variable in self._secret_variables.items():
            path = path.replace(value, variable)
        return url._replace(path=path, query="&".join(fields)).geturl()

    def proxy(self, settings: ProviderSettings, url: SplitResult) -> str | None:
        text, source = settings.proxy, f"providers.{self._name}.proxy"
        if text is None and not is_on_this_machine(url.geturl()):
            source = f"{url.scheme.upper()}_PROXY"
            text = self._read(source.lower()) or self._read(source)
            # urllib knows ".example.com", but not the common "*.example.com".
            exempt = (self._read("no_proxy") or self._read("NO_PROXY")).replace("*.", ".")
            if proxy_bypass_environment(url.netloc, {"no": exempt}):
                return None
        if not text:
            return None
        has_scheme = "://" in text or VARIABLE.match(text)
        proxy = self._parse(text if has_scheme else f"http://{text}", source)
        self.basic_credentials(proxy)
        return proxy.geturl() or None

    def _parse(self, text: str, source: str) -> SplitResult:
        text = self._expand(text.strip(), source, is_url=True)
        if not all(map(SECRET_NAME.search, VARIABLE.findall(text))) or VARIABLE.match(text):
            return urlsplit("")  # a part of the address itself is unset
        if is_valid_url(text):
            url = urlsplit(text)
            # An @ further on means that a slash in a password has ended the host early.
            if not re.search("[^/]@", url.path + url.fragment):
                return url
        # The text is not quoted: where it cannot be parsed, its secrets cannot be found.
        reason = (
            "is not a valid URL" if re.match("https?://", text) else "lacks http:// or https://"
        )
        raise InputError(f"{source} {reason}. Write it like http://127.0.0.1:8000/v1.")

    def _expand(self, text: str, purpose: str, *, is_url: bool = False) -> str:
        """Replace each ${NAME} whose variable is set."""

        def value_of(name: str) -> str:
            if not (value := self._read(name)):
                self._lacks(name, purpose)
            elif SECRET_NAME.search(name):
                self._secret_variables[value] = f"${{{name}}}"
                self.secrets.append(value)
            return value

        return expand(text, value_of, is_url=is_url)

    def _read(self, variable: str) -> str:
        value = self._environ.get(variable, "").strip(" \t")
        if not _CONTROL.search(value):
            return value
        self.secrets += value.split()
        self.problems.append(
            f'provider "{self._name}": {variable} holds a newline or another control character. '
            "Set it again without one."
        )
        return ""

    def _lacks(self, variable: str, purpose: str) -> None:
        self.problems.append(
            f'provider "{self._name}" needs {variable} for {purpose}. Set it in the environment or '
            "in a .env file. To try things without a key, run `evaluator demo`."
        )
