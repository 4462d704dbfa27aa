import pytest

from scripts.serving import serving


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("app")) as served:
        yield served
    assert "Traceback" not in served.log(), served.log()
