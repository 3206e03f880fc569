"""How many of the field's lemmas `decide` settles within its default budget, and how fast.

Then its verdicts on drawn inequalities are judged in mpmath. The argument says how many.
"""

import random
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from spectral import decide

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import drawn_inequalities
import lemmas


def settle(cases, verdict):
    times = []
    for claim, ranges in cases:
        start = time.process_time()
        result = decide(claim, **ranges)
        if result.verdict == verdict:
            times.append(time.process_time() - start)
        else:
            print(f"{claim}: {result}")
    print(
        f"{verdict}: {len(times)} of {len(cases)}, in a median of {statistics.median(times):.2f} s "
        f"and at most {max(times):.2f} s"
    )


if __name__ == "__main__":
    settle(lemmas.LEMMAS + lemmas.MORE_LEMMAS, "proved")
    settle(lemmas.NEARLY_LEMMAS, "refuted")
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 100)
    cases = (drawn_inequalities.drawn(random.Random(seed)) for seed in seeds)
    print(dict(Counter(drawn_inequalities.judged(*case, seconds=1) for case in cases)))
