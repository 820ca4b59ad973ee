import pytest

from vedette.runtime.folders import remove_socket_folders


@pytest.fixture(scope="session", autouse=True)
def no_socket_folders_left(tmp_path_factory):
    """A test's folder is often too deep for sockets, which then go to /tmp."""
    yield
    remove_socket_folders(tmp_path_factory.getbasetemp())
