import signal
import subprocess
import sys
import time

import pytest

LONG_WORK_WITH_A_DRAFT = """
import numpy as np
from spectral.cli import app
from spectral.files.access import writing

def work(prog_name):
    matrix = np.random.default_rng(0).random((5000, 5000))
    with writing("out.csv") as draft:
        draft.write_text("half")
        print(flush=True)
        np.linalg.eigh(matrix)

app.app = work
app.main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_inside_lapack_stops_at_once_and_leaves_no_draft(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", LONG_WORK_WITH_A_DRAFT],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=2) == 130
    assert list(tmp_path.iterdir()) == []
