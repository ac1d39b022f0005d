import os
from pathlib import Path

import pytest
from support import Workspace
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "a directory")


@pytest.fixture(scope="session")
def public_data():
    """Public files that cannot ship with the project."""
    if not os.environ.get("SEPARATRIX_TEST_DATA"):
        pytest.skip("SEPARATRIX_TEST_DATA is not set")
    return Path(os.environ["SEPARATRIX_TEST_DATA"])
