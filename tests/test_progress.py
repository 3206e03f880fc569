import time

from spectral import progress


def test_opaque_work_shows_once_it_has_lasted(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.bars():
        with progress.waiting("Brief"):
            pass
        with progress.waiting("Lasting"):
            time.sleep(2)
    shown = capsys.readouterr().err
    assert ("Lasting" in shown, "Brief" in shown) == (True, False)
