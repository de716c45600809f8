"""Who may call: API keys, and the checks that keep another site's page from using a visitor's browser."""

import hashlib
import ipaddress
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from functools import lru_cache

from pydantic import SecretStr

from fairshift_service.settings import Settings
from fairshift_service.web.keyring import PREFIX, Keyring, digest_of
from fairshift_service.web.problems import Refusal
from fairshift_service.web.roles import Actor, Role, roles_for

_HEALTH = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/ping", "/health"}
# The app's shell holds no data, and must load so that a user can type a key into it.
_SHELL = re.compile(r"/|/favicon\.ico|/static/.*")
# A browser remembers the password of its own prompt, and attaches it to every request. It opens these pages alone.
_PAGES = re.compile(r"/docs(/.*)?|/openapi\.json|.*/(report\.html|model-card\.md|comparisons\.csv)")
# These are answered while the database is down, by the keys that were last known.
_WITHOUT_DATABASE = re.compile(
    rf"/predict|/invocations|/v2|/v2/models/.*|/metrics|/docs(/.*)?|/openapi\.json|/forget-key|{_SHELL.pattern}"
)
_BASIC_CHALLENGE = 'Basic realm="fairshift"'
_FORGET_KEY, _FORGOTTEN = "/forget-key", b"Basic " + b64encode(b"forgotten:forgotten")
_STORED = PREFIX.encode()
_ANYONE = Actor(None, "admin")

Headers = Mapping[bytes, bytes]


class Access:
    def __init__(self, settings: Settings, keyring: Keyring) -> None:
        self._environment = _environment_keys(settings)
        self._keyring = keyring
        self._hosts = frozenset(host.lower() for host in settings.allowed_hosts)

    async def check(self, method: str, path: str, headers: Headers) -> Actor | None:
        """The caller, or None where anyone may call. Raises unless the request may go on; its body is still unread."""
        if path in _HEALTH:
            return None
        is_page = method in ("GET", "HEAD") and bool(_PAGES.fullmatch(path))
        actor = await self._holder(_key_in(method, headers, is_page), path)
        if not (self._environment or self._keyring.is_locked):
            if not _is_own_host(headers.get(b"host", b"localhost"), self._hosts):
                raise Refusal("unknown_host", status=403)
            _refuse_other_sites(method, headers)
            return _ANYONE
        if path == _FORGET_KEY:
            raise _displace_password(headers)
        if method in ("GET", "HEAD") and _SHELL.fullmatch(path):
            return None
        if actor is None:
            # A browser that opens a report or the docs can send no bearer key, but can prompt for a password.
            challenge = _BASIC_CHALLENGE if is_page and _is_navigation(headers) else "Bearer"
            raise Refusal("unauthorized.key", status=401, headers={"WWW-Authenticate": challenge})
        if actor.role not in (roles := roles_for(method, path)):
            if actor.role == "scorer":
                raise Refusal("scoring_only", status=403)
            raise Refusal("forbidden", status=403, role=actor.role, roles=roles)
        return actor

    async def _holder(self, key: bytes, path: str) -> Actor | None:
        digest, keyring = digest_of(key), self._keyring
        if actor := self._environment.get(digest):
            return actor
        looks_stored = key.startswith(_STORED)
        if self._environment and not looks_stored:
            return None  # refused whatever the database holds
        is_new = looks_stored and digest not in keyring.actors  # another process may have made it a moment ago
        await keyring.update(anew=is_new, through_outage=bool(_WITHOUT_DATABASE.fullmatch(path)))
        return keyring.actors.get(digest)


def _key_in(method: str, headers: Headers, is_page: bool) -> bytes:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        # A browser attaches these by itself, whichever page asks.
        _refuse_other_sites(method, headers)
        return _basic_password(key).strip() if is_page or not _is_browser(headers) else b""
    return key.strip() if scheme.lower() == b"bearer" else b""


def _environment_keys(settings: Settings) -> dict[bytes, Actor]:
    given: dict[Role, list[SecretStr]] = {"scorer": settings.scoring_keys, "admin": settings.api_keys}
    keys = {key.get_secret_value().encode(): role for role, listed in given.items() for key in listed}
    return {digest_of(key): Actor(_environment_name(key), role) for key, role in keys.items()}


def _environment_name(key: bytes) -> str:
    """The same in every process, in any order of the keys. People choose these keys, so the hash is a slow one."""
    return "environment:" + hashlib.scrypt(key, salt=b"fairshift", n=2**14, r=8, p=1, dklen=3).hex()


def _displace_password(headers: Headers) -> Refusal:
    """Ask for a password until the app's useless one comes. A browser keeps any that is not answered with 401."""
    if headers.get(b"authorization") == _FORGOTTEN:
        return Refusal("key_forgotten", status=403)
    return Refusal("unauthorized.for_the_app", status=401, headers={"WWW-Authenticate": _BASIC_CHALLENGE})


def _basic_password(credentials: bytes) -> bytes:
    try:
        return b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


@lru_cache(maxsize=64)
def _is_own_host(header: bytes, allowed: frozenset[str]) -> bool:
    """Against DNS rebinding: another site can point its own host name at this machine, but not an IP address."""
    host = re.sub(r":\d*$", "", header.decode("latin-1").lower())
    if host == "localhost" or host in allowed or "*" in allowed:
        return True
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def _is_browser(headers: Headers) -> bool:
    """Over plain HTTP it sends no Sec-Fetch-*, but every browser says that it is Gecko or like it."""
    return b"sec-fetch-site" in headers or b"Gecko" in headers.get(b"user-agent", b"")


def _is_navigation(headers: Headers) -> bool:
    if b"sec-fetch-dest" in headers:
        return headers[b"sec-fetch-dest"] == b"document"
    return headers.get(b"accept", b"").startswith(b"text/html")  # browsers send Sec-Fetch-* to secure origins only


def _refuse_other_sites(method: str, headers: Headers) -> None:
    site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
    if site is not None:
        # Following a link is harmless: the page that held it cannot read the reply.
        allowed = site in (b"same-origin", b"none") or (method == "GET" and _is_navigation(headers))
    else:
        allowed = origin is None or origin.partition(b"://")[2].lower() == headers.get(b"host", b"?").lower()
    if not allowed:
        raise Refusal("cross_site", status=403)
