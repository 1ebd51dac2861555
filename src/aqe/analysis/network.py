"""Which addresses agents may reach."""

import ipaddress
import re
from urllib.parse import urlsplit

from aqe.errors import InputError
from aqe.rules import Rules

# No user name, backslash or escape: parsers disagree about which host such a URL names.
_PLAIN_URL = re.compile(r"https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?([/?#]\S*)?", re.IGNORECASE)


def allowed_host(url: str, rules: Rules) -> str:
    """The URL's host, if it is a loopback address or `aqe.toml` names it."""
    try:
        host = urlsplit(url).hostname if _PLAIN_URL.fullmatch(url) else None
    except ValueError:
        host = None
    if host is None:
        raise InputError("That is not a plain http or https URL.", "Write it as in http://localhost:8000/path.")
    if not (_is_loopback(host) or host in rules.network.hosts):
        raise InputError(f"{host} is not a loopback address.", "To allow it, add it to [network] hosts in aqe.toml.")
    return host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
