import pytest

from tests.deployment import deployed


@pytest.fixture(scope="module", params=["embedded", "redis-postgresql"])
def deployment(request, tmp_path_factory):
    """Shared by a module's tests, each of which leaves it running."""
    with deployed(
        tmp_path_factory.mktemp("deployment"),
        on_servers=request.param != "embedded",
        lease_seconds=2.5,
        max_attempts=3,
        warm_up="polynomial,forest",
    ) as running:
        yield running
