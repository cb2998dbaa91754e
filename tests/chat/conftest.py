import pytest
from tiny_model import FORMS, make


@pytest.fixture(scope="session", params=FORMS)
def form(request):
    return request.param


@pytest.fixture(scope="session")
def folder(form, tmp_path_factory):
    """Tests share it, so none may change it."""
    return make(tmp_path_factory.mktemp(form), form)
