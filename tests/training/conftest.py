import pytest
import torch
from planted import save_tiny_t5


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return save_tiny_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def tiny_t5_with_dropout(tmp_path_factory):
    return save_tiny_t5(tmp_path_factory.mktemp("t5-dropout"), dropout=0.1)


@pytest.fixture(autouse=True)
def one_thread():
    """Threads only slow models this small."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
