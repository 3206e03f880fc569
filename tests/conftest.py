import os

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from spectral.cli.app import app

# Each worker has one core, on which the threads of BLAS would only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

collect_ignore = ["real_runs.py"]  # it needs torch, and serves tests/frameworks alone

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def relative_approx(expected, rel=None, abs=None, *, _approx=pytest.approx, **options):
    """pytest's own allows 1e-12 even beside `rel`, so that zero passes for any tiny risk."""
    if abs is None:
        rel, abs = 1e-6 if rel is None else rel, 0
    return _approx(expected, rel, abs, **options)


pytest.approx = relative_approx


@pytest.fixture(params=["numpy", "numba"], scope="session")
def engine(request):
    return request.param


@pytest.fixture
def spectral_cli(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
