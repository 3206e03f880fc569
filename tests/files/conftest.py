import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

COMMANDS = {
    "LOG": "risk modes.csv --noise-variance 0.1 --schedule-file",
    "DATA": "risk --steps 100 --lr 0.02 --schedule constant --data",
    "SPEC": "risk --target 1 --noise-variance 0.1 --steps 100 --lr 0.1 --schedule constant",
}


class Command:
    """Runs a line whose first word may be short for one of COMMANDS."""

    def __init__(self, spectral_cli):
        self.spectral_cli = spectral_cli

    def run(self, line, status=0):
        first, *words = shlex.split(line)
        return self.spectral_cli(COMMANDS.get(first, first), *words, "--json", status=status)

    def value(self, line):
        result = json.loads(self.run(line).stdout)
        return result.get("loss", result["total"])

    def refusal(self, line):
        return self.run(line, status=2).stderr.partition("Error: ")[2]

    def advice(self, line):
        """The options with values that a refusal offers, in its order."""
        return re.findall(r"--[a-z-]+ (?:'[^']*'|[\w,:/-]*\w)", self.refusal(line))


@pytest.fixture
def command(spectral_cli):
    shutil.copytree(Path(__file__).parent / "inputs", ".", dirs_exist_ok=True)
    return Command(spectral_cli)
