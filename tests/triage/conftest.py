import pytest

from tests.triage.patients import clinic, quick


@pytest.fixture(scope="package", params=["list", "tree"])
def fitted(request):
    """A rule of each shape, and the rows that it was fitted on."""
    X, y, _ = clinic(600)
    return quick(min_sensitivity=0.9, shape=request.param).fit(X, y), X, y
