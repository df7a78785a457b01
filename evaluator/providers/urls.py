"""Checks of URLs that providers, applications and the webhook share."""

import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit


def is_valid_url(text: str) -> bool:
    """Say whether a text is a whole http or https address."""
    with suppress(ValueError):
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            url.hostname.encode("idna")
            return not re.search(r"\s", text)
    return False


def is_on_this_machine(url: str) -> bool:
    """Say whether a URL's host is a loopback address, which no proxy or other node can reach."""
    host = urlsplit(url).hostname or "localhost"
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
