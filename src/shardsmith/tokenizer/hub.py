"""Ask the Hub, once and briefly, whether the Hugging Face cache holds the current version of a tokenizer.

Left to itself, `transformers` retries a Hub that is down for minutes before it turns to the cache.
"""

import threading
from enum import Enum, auto
from http import HTTPStatus
from pathlib import Path

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.tokenizer.origin import local_path

# How long to wait for the Hub, with and without a cached copy to fall back on.
SECONDS_IF_CACHED = 3
SECONDS_IF_NOT_CACHED = 30


class HubState(Enum):
    CURRENT = auto()  # the cache has the commit that the Hub names
    STALE = auto()  # the cache has another commit or none, or the Hub refuses, which loading explains best
    DOWN = auto()  # only the cache can serve


def hub_state(settings: Tokenizer) -> HubState:
    from huggingface_hub import model_info
    from huggingface_hub.errors import HfHubHTTPError

    cached = cached_commit(settings)
    seconds = SECONDS_IF_CACHED if cached else SECONDS_IF_NOT_CACHED
    state = HubState.DOWN

    def ask() -> None:
        nonlocal state
        try:
            commit = model_info(str(settings.name), revision=settings.revision, expand=["sha"], timeout=seconds).sha
            state = HubState.CURRENT if cached and commit == cached else HubState.STALE
        except HfHubHTTPError as error:
            status = error.response.status_code
            is_outage = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
            state = HubState.DOWN if cached and is_outage else HubState.STALE
        except Exception:  # offline mode, or an error of whichever HTTP library the client uses
            state = HubState.DOWN

    # In a thread, because the client's timeout covers neither a name look-up nor an answer that trickles in.
    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(seconds)
    return state


def cached_commit(settings: Tokenizer) -> str | None:
    """The commit that was last taken from the Hub, as the Hugging Face cache records it."""
    if settings.name is None or local_path(settings):
        return None

    from huggingface_hub import try_to_load_from_cache

    names = ("tokenizer.json", "tokenizer_config.json", "config.json")
    files = (try_to_load_from_cache(settings.name, name, revision=settings.revision) for name in names)
    return next((Path(file).parent.name for file in files if isinstance(file, str)), None)
