"""The lines that a training script prints: `name: 1.5`, `name=1.5` or `name 1.5`, among others."""

import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache

from spectral.files.logs import names

Pairs = dict[str, object]

SCALES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "G": 10**9, "T": 10**12}
_KIND = "|".join(names.KIND_WORDS)
_PAIR_OR_KIND = re.compile(
    rf"""(?<![\w./-])(?:
        (?P<name>(?:[a-z][\w/-]*+[ ]){{0,3}}[a-z_][\w/.-]*+) ["']? (?:\((?P<aside>\w+)\))?
        (?P<mark>[ \t]*[:=][ \t]*|[ ]+) (?:["'\[][ ]*|tensor\()?
        (?P<number>[-+−]?(?>\.?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)(?![:-]\d)|[-+]?(?:nan|inf)\b)
        (?P<unit>[a-z/]*)
      | (?P<kind>{_KIND})(?![\w./-])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_SPLIT = re.compile(rf"\b(?:split|mode|phase)\W{{1,4}}({_KIND})\b", re.IGNORECASE)
_LEVEL = re.compile(r".*\b(INFO|DEBUG|WARNING) ")
_ENDS_IN_A_CLOCK = re.compile(
    r"(?!.*\b(per|max|best|last|total|warmup|avg)\b).* (step|iter|iteration|epoch)", re.IGNORECASE
)
_TIMM_EPOCH = re.compile(r"\bTrain:(?= \d+ \[)")
_TEST_BATCH = re.compile(r"\bTest[ ()A-Z]*: +\[ *\d+/ *\d+\].*")
"""As PyTorch's examples print it: the loss of one batch, and not that of the test set."""
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def printed_records(lines: dict[int, str]) -> dict[int, Pairs]:
    """The lines of training, by their numbers. Nothing, if the text is no such log.

    A form of line that recurs tells training from the settings that are printed before it.
    A loss on a line without a step belongs to the last step that was printed.
    """
    found = {n: pairs(line) for n, line in lines.items() if not line.startswith("#")}
    forms = Counter(tuple(record) for record in found.values())
    records: dict[int, Pairs] = {}
    latest: Pairs = {}
    for number, record in found.items():
        clocks = {name: value for name, value in record.items() if _is_clock(name)}
        recurs = forms[tuple(record)] > 1
        if not (latest or (clocks and recurs)):
            continue
        latest = clocks or latest
        has_loss = any(names.rank("loss", name) for name in record)
        if has_loss or (clocks and recurs and len(record) > len(clocks)):
            records[number] = latest | record
    if sum(any(map(names.is_measured, record)) for record in records.values()) > 1:
        return records
    measured = {n: x for n, x in found.items() if any(names.rank("loss", name) for name in x)}
    return measured if 2 * len(measured) > len(lines) else {}


def pairs(line: str) -> Pairs:
    """A word such as `valid` says whose the numbers after it are.

    >>> pairs("12:00:01 INFO step 20/900 | train loss 3.5 | lr=1e-3 | 12ms | eta: 0:10:00")
    {'step': '20', 'train loss': '3.5', 'lr': '1e-3'}
    >>> pairs("| valid | epoch 002 | loss 2.25 | num_updates 487")
    {'epoch': '002', 'valid loss': '2.25', 'num_updates': '487'}
    """
    record: Pairs = {}
    whose = split[1] if (split := _SPLIT.search(line)) else ""
    line = _COLOUR.sub("", line).replace("\xa0", " ")
    for found in _PAIR_OR_KIND.finditer(_TIMM_EPOCH.sub("epoch", _TEST_BATCH.sub("", line))):
        if found["kind"]:
            whose = found["kind"]
            continue
        name, whose = _named(found["name"], found["mark"], found["aside"] or "", whose)
        number = found["number"]
        if found["unit"] in SCALES and number.replace(".", "", 1).isdecimal():
            number = f"{Decimal(number) * SCALES[found['unit']]:f}"
        if name.lower() != "eta":  # here the time that is left, and no rate
            record.setdefault(name, number)
    return record


@lru_cache(maxsize=4096)
def _named(phrase: str, mark: str, aside: str, whose: str) -> tuple[str, str]:
    """The name among the words before a number, and whose numbers follow."""
    name = "step" if phrase + mark == "s:" else _LEVEL.sub("", phrase)  # llm.c writes s:20
    *before, last = name.split()
    if _ENDS_IN_A_CLOCK.fullmatch(name) and before[-1].lower() != "global":
        name, aside = last, " ".join(before)
    elif mark == "=" and before and before[-1].lower() not in names.PART_WORDS:
        name = last  # the word before it is another name's value
    if name.lower() in names.KIND_WORDS:
        aside = name
    whose = next((x for x in aside.split() if x.lower() in names.KIND_WORDS), whose)
    theirs = names.kind(whose) != names.TRAINING or names.rank("loss", name)
    qualified = whose and theirs and not (names.kind(name) or _is_clock(name))
    return f"{whose.lower()} {name}" if qualified else name, whose


@lru_cache(maxsize=4096)
def _is_clock(name: str) -> bool:
    return names.unit(name) is not None
