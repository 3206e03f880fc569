"""Training logs: the one reader, for schedules and for fits (docs/files.md).

`sources` finds the runs in a path, from a table, `records`, `printed` lines or `events`. `columns`
gives each run's columns whatever the table's layout, and `names` says what they hold. A `Log` puts
a column on one of its `clocks`, in `order`, as a `Series`, whose `stretches` cover the run's steps.
For a fit, `runs` pairs the files of losses with those of rates.
"""

from spectral.files.logs.log import Log as Log
from spectral.files.logs.log import Reading as Reading
from spectral.files.logs.names import LOSS_KINDS as LOSS_KINDS
from spectral.files.logs.series import Series as Series
from spectral.files.logs.sources import read_log as read_log
