import shutil

import pytest
from huggingface_hub import constants, hf_hub_download
from hypothesis import HealthCheck, settings
from support.corpus import BERT
from support.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_user_cache(tmp_path_factory):
    """Keep remembered tokenizers out of the user's cache folder. Downloads from the Hub stay where they are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("user-cache")))
        yield


@pytest.fixture(scope="session")
def local_bert(tmp_path_factory):
    """A tokenizer that needs no network."""
    return str(shutil.copy(hf_hub_download(BERT, "vocab.txt"), tmp_path_factory.mktemp("bert")))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def publish(tmp_path_factory):
    from support.publishing import Publisher  # imports every stage, which most tests can do without

    return Publisher(tmp_path_factory.mktemp("published"))
