"""Training logs: the one reader, for schedules and for fits (docs/files.md).

`sources` finds the runs in a path, from a table, `records`, `printed` lines or `events`. `columns`
gives each run's columns whatever the table's layout, and `names` says what they hold. A `Log` puts
a column on its clock, in `order`, as a `Series`, whose `stretches` cover the run's steps.
"""

from spectral.files.logs.log import Log, Reading
from spectral.files.logs.names import LOSS_KINDS
from spectral.files.logs.order import NO_COLUMN
from spectral.files.logs.series import Series
from spectral.files.logs.sources import read_log, read_logs

__all__ = ["LOSS_KINDS", "NO_COLUMN", "Log", "Reading", "Series", "read_log", "read_logs"]
