"""hf://: a repository on the Hugging Face Hub, with the endpoint and the token that its own client would use."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub as hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers

from shardsmith.core.errors import RemoteError
from shardsmith.core.urls import HUB_URL, without_hub_revision
from shardsmith.core.user_cache import recall, remember
from shardsmith.store.remote.service import PassingFault, Result, Unreachable, Version, retrying
from shardsmith.store.remote.web import Web, WebObject, raise_for_status

FILES_IN_A_COMMIT = 100  # as the Hub advises
SECONDS_IF_REMEMBERED = 3  # to wait for the Hub
SECONDS_IF_NEW = 30
COMMIT = re.compile(r"[0-9a-f]{40}")


class _Place(NamedTuple):
    repository: dict[str, Any]  # the arguments by which the client names it
    path: str

    @classmethod
    def of(cls, url: str) -> "_Place":
        found = HUB_URL.fullmatch(url)
        if not found:
            raise RemoteError(f"{url} is no repository on the Hub: name one as OWNER/NAME")
        kind, revision = "dataset" if found["kind"] else "model", without_hub_revision(url)[1]
        return cls({"repo_id": found["repository"], "repo_type": kind, "revision": revision}, found["file"] or "")

    def inside(self, file: str) -> str:
        return f"{self.path}/{file}" if self.path else file


class Hub(Web):
    def open(self, url: str) -> WebObject:
        if hub.constants.HF_HUB_OFFLINE:
            raise _offline(url)
        place = _Place.of(url)
        return WebObject(self.session, url, hub.hf_hub_url(filename=place.path, **place.repository), build_hf_headers())

    def list(self, folder: str, wanted: Callable[[str], bool]) -> dict[str, Version]:
        place = _Place.of(folder)

        def files() -> dict[str, Version]:
            try:
                tree = hub.list_repo_tree(path_in_repo=place.path or None, recursive=True, **place.repository)
                return {
                    entry.path.removeprefix(place.inside("")): Version(entry.size, entry.blob_id)
                    for entry in tree
                    if isinstance(entry, hub.RepoFile)
                }
            except EntryNotFoundError:
                return {}

        return {
            file: version for file, version in retrying(folder, lambda: _ask(folder, files)).items() if wanted(file)
        }

    def put(self, folder: str, files: Mapping[str, Path]) -> None:
        inside = _Place.of(folder).inside
        _commit(folder, "Add", [*files], lambda file: hub.CommitOperationAdd(inside(file), files[file]))

    def remove(self, folder: str, files: Iterable[str]) -> None:
        inside = _Place.of(folder).inside
        _commit(folder, "Remove", [*files], lambda file: hub.CommitOperationDelete(inside(file), is_folder=False))


def _commit(folder: str, verb: str, files: Sequence[str], operation: Callable[[str], Any]) -> None:
    def commit(batch: Sequence[str]) -> None:
        def request() -> None:
            message = f"{verb} {batch[0]}" + (f" and {len(batch) - 1} more" if len(batch) > 1 else "")
            # The client uses an operation up, so each try makes its own.
            hub.create_commit(operations=map(operation, batch), commit_message=message, **_Place.of(folder).repository)

        retrying(folder, lambda: _ask(folder, request))

    for first in range(0, len(files), FILES_IN_A_COMMIT):
        commit(files[first : first + FILES_IN_A_COMMIT])


def commit_of(url: str, revision: str | None) -> str:
    """The commit that a branch or tag names now or, if the Hub is down, named when this project last asked."""
    if revision and COMMIT.fullmatch(revision):
        return revision
    repository: dict[str, Any] = _Place.of(url).repository | {"revision": revision}
    key = [hub.constants.ENDPOINT, repository, str(Path.cwd())]
    only_commit: dict[str, Any] = {"expand": ["sha"]}
    last = recall("hub-commits", key)

    def attempt() -> str:
        seconds = SECONDS_IF_REMEMBERED if last else SECONDS_IF_NEW
        return str(_ask(url, lambda: hub.repo_info(timeout=seconds, **repository, **only_commit).sha))

    try:
        commit = attempt() if last else retrying(url, attempt)
    except (PassingFault, Unreachable):
        if last is None:
            raise
        return last.decode()
    remember("hub-commits", key, commit.encode())
    return commit


def _offline(url: str) -> Unreachable:
    return Unreachable(f"{url} is needed, but HF_HUB_OFFLINE is set: unset it")


def _ask(url: str, request: Callable[[], Result]) -> Result:
    try:
        return request()
    except OfflineModeIsEnabled:
        raise _offline(url) from None
    except HfHubHTTPError as error:
        raise_for_status(url, error.response.status_code)
        raise PassingFault(type(error).__name__) from None
    except ValueError as error:  # the client checks names and cards before it sends anything
        raise RemoteError(f"{url}: {error}") from None
    except Exception as error:  # those of whichever HTTP library the client uses
        raise PassingFault(type(error).__name__) from None
