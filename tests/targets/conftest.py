import pytest
from portable_models import MODELS


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Each `portable_models.Model` by name, made when it is first asked for."""

    class Models(dict):
        def __missing__(self, name):
            return self.setdefault(name, MODELS[name](tmp_path_factory.mktemp(name)))

    return Models()
