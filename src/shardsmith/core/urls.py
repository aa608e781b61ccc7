"""Which URLs are allowed, and how their secrets are kept out of everything that is printed or stored.

A web URL may hold a password or a signature. From the config on it goes by its *public name*, which has neither. The
whole URL reaches jobs and loader workers in an environment variable, and so is never written to a file.
"""

import json
import os
import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from shardsmith.core.fingerprints import name_of

WEB = ("https", "http")
WRITABLE = ("s3", "gs", "hf")
SECRETS_VARIABLE = "SHARDSMITH_SIGNED_URLS"

SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://")
HUB_URL = re.compile(
    r"hf://(?P<kind>datasets/)?(?P<repository>(?!buckets/|spaces/|datasets/)[\w.-]+/[\w.-]+)"
    r"(@(?P<revision>refs/(pr|convert)/\w+|[^/]+))?(/(?P<file>.*))?",
    re.DOTALL,
)
# The parts of a query that change each time a link to one file is signed, at AWS, Google and Azure.
SIGNING_KEYS = re.compile(
    r"x-(amz|goog)-.*|signature|expires|policy|key-pair-id|\w+access(key)?id|sig|s[et]|sk\w+", re.I
)


def scheme_of(location: object) -> str | None:
    found = SCHEME.match(str(location))
    return found[1].lower() if found else None


def is_url(location: object) -> bool:
    return scheme_of(location) is not None


def public_name(url: str) -> str:
    """Raises `ValueError` for a URL that cannot be used, with a message that repeats nothing of it."""
    scheme, rest = scheme_of(url), url.partition("://")[2]
    if scheme in WEB:
        # A `/` or `#` in a password ends the host early, and what is left would pass for part of the path.
        host = re.fullmatch(r"([^/?#]*@)?(?P<host>(\[[^]]+\]|[^/?#:@\s]+)(:\d+)?)(?P<path>/[^?#]*)?([?#].*)?", rest)
        if not host:
            raise ValueError("this URL has no valid host. In a user name or password, write / as %2F and # as %23")
        return f"{scheme}://{host['host']}{host['path'] or ''}"
    if scheme not in WRITABLE:
        raise ValueError(f"{scheme}:// is not supported: give a local path, or an s3://, gs://, hf:// or https:// URL")
    if re.match(r"[^/]*[:@]", rest) or re.search(r"\?[\w.-]+=", rest):
        raise ValueError(
            f"{scheme}:// takes no keys, host or options in the URL: set them in the environment, as "
            "docs/buckets.md shows, and give only the bucket or repository and the path"
        )
    if scheme == "hf" and not HUB_URL.fullmatch(f"hf://{rest}"):
        raise ValueError("write a repository on the Hub as hf://datasets/OWNER/NAME, and then a path in it")
    if scheme != "hf" and not re.fullmatch(r"[\w.-]+(/[^/]+)*/?", rest):
        raise ValueError(f"write it as {scheme}://BUCKET/PATH, with no wildcard in the bucket and no // in the path")
    return f"{scheme}://{rest.rstrip('/')}"


def without_hub_revision(url: str) -> tuple[str, str | None]:
    """An hf:// URL without its `@revision`, and that revision."""
    found = HUB_URL.fullmatch(url)
    if not found or not found["revision"]:
        return url, None
    return url[: found.start("revision") - 1] + url[found.end("revision") :], unquote(found["revision"])


def at_hub_revision(url: str, revision: str) -> str:
    found = HUB_URL.fullmatch(url)
    assert found and not found["revision"]
    return f"{url[: found.end('repository')]}@{quote(revision, safe='')}{url[found.end('repository') :]}"


def keep_secrets(url: str, name: str) -> None:
    """From now on, this process and those that it starts reach `name`, and what is under it, with the URL's secrets."""
    if scheme_of(url) in WEB:
        os.environ[SECRETS_VARIABLE] = json.dumps(_kept() | {name: url})


def with_secrets(name: str) -> str:
    kept = _kept()
    holders = [holder for holder in kept if f"{name}/".startswith(f"{holder}/")]
    if not holders:
        return name
    return urlsplit(kept[max(holders, key=len)])._replace(path=urlsplit(name).path).geturl()


def name_of_query(url: str) -> str:
    """Tells apart the files that one address gives for different queries. A fresh signature does not change it."""
    return name_of([pair for pair in parse_qsl(urlsplit(url).query, True) if not SIGNING_KEYS.fullmatch(pair[0])])


def hiding_secrets(text: str) -> str:
    """For a message that may quote a URL which was never checked."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]+", r"\1", re.sub(r"://\S*@", "://", text))


def _kept() -> dict[str, str]:
    return json.loads(os.environ.get(SECRETS_VARIABLE, "{}"))
