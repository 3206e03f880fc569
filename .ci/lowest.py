"""Print pip constraints that pin each dependency of users to the lowest version allowed."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["formats"]:
    print(re.sub(r">=([^,]+).*", r"==\1", requirement))
