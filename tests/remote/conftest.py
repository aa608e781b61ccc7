import os

import pytest
from support import project, seaweed
from support.requirements import require
from support.web import WebServer, serving

from shardsmith.core.urls import SECRETS_VARIABLE
from shardsmith.store.remote import service

NOWHERE = "http://127.0.0.1:1"


@pytest.fixture(autouse=True)
def set_variables(monkeypatch, tmp_path):
    """Sets variables for this process and for those that it starts. From the start, all endpoints are on loopback."""

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setitem(project.ENVIRONMENT, name, value)
        service._service.cache_clear()

    set_variables(**seaweed.NO_LOOK_UPS, AWS_ENDPOINT_URL_S3=NOWHERE, STORAGE_EMULATOR_HOST=NOWHERE)
    set_variables(SHARDSMITH_DOWNLOADS=str(tmp_path / "downloads"), **{SECRETS_VARIABLE: "{}"})
    monkeypatch.setattr(service, "RETRY_SECONDS", (0, 0, 0))
    monkeypatch.chdir(tmp_path)
    return set_variables


@pytest.fixture(scope="session")
def seaweed_server(tmp_path_factory):
    require(seaweed.is_installed(), "SeaweedFS is not installed: conda-forge has it as seaweedfs")
    server = seaweed.Seaweed(tmp_path_factory.mktemp("seaweed"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        server.start()
    yield server
    server.stop()


@pytest.fixture
def s3(seaweed_server, set_variables):
    set_variables(**seaweed_server.environment)
    return seaweed_server


@pytest.fixture
def url(s3):
    """A folder of the test's own."""
    return f"s3://bucket/{os.urandom(4).hex()}"


@pytest.fixture
def web():
    with serving(WebServer()) as server:
        yield server
