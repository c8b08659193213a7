import os

import container_rig
import pytest
from harness import Project
from hypothesis import HealthCheck, settings
from study import Study

from assay.system import sandbox

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_login(tmp_path_factory):
    """No test may find the developer's own Codex login, or install anything."""
    os.environ["CODEX_HOME"] = str(tmp_path_factory.mktemp("no-login"))
    os.environ["ASSAY_NO_INSTALL"] = "1"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def needs_sandbox():
    if not sandbox.available():
        pytest.skip("no sandbox can start here")


@pytest.fixture
def needs_engine():
    if why := container_rig.obstacle():
        pytest.skip(why)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than cores, since many tests wait for a service or a time limit."""
    return (yield) + 1
