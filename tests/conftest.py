import pytest

from tests.plants import toy_history
from trainers.training import train


@pytest.fixture(scope="session")
def toy_model():
    return train(toy_history())


@pytest.fixture(scope="session")
def toy_model_path(toy_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toy.model"
    toy_model.save(path)
    return path
