import pytest

from spectral.paper.claims import CLAIMS


@pytest.fixture(scope="session")
def memory():
    """The unedited results and the exact risks, which are worked out once."""
    return {}


@pytest.fixture
def rerun(memory):
    """Checks one claim afresh, and takes those that it uses as they were before any edit."""
    for claim in CLAIMS.values():
        if claim.expected == "proved":
            claim.result(memory)
    return lambda claim: claim.result({x: known for x, known in memory.items() if x != claim})
