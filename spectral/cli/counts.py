"""Counts as people type them. The text is matched, never evaluated."""

import math
import re
from decimal import Decimal

from spectral.analysis.scaling import doublings
from spectral.errors import SpectralError
from spectral.model.shares import Steps, share_of, stage_lengths

_DECIMAL = re.compile(r"[-+]?\d{1,310}(\.\d{0,40})?(e[-+]?\d{1,3})?")
_POWER = re.compile(r"(\d{1,9})(?:\^|\*\*)(\d{1,3})")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")


def count(option: str, text: str) -> int:
    """
    >>> [count("--steps", text) for text in ("1_000", "1,000", "1e3", "10^3", "2**10")]
    [1000, 1000, 1000, 1000, 1024]
    """
    plain = re.sub(r"\s*(\^|\*\*)\s*", r"\1", text.strip().lower().replace("_", ""))
    if _THOUSANDS.fullmatch(plain):
        plain = plain.replace(",", "")
    if power := _POWER.fullmatch(plain):
        return int(int(power[1]) ** int(power[2]))
    if _DECIMAL.fullmatch(plain) and (number := Decimal(plain)) == int(number):
        return int(number)
    raise SpectralError(
        f"{option} must be a whole number, written like 1000000, 1_000_000, 1e6 or 2^20, "
        f"not {text!r:.60}."
    )


def dimension(text: str) -> float:
    return math.inf if text.strip().lower() in ("inf", "infinity", "∞") else count("--dim", text)


def weight(option: str, text: str) -> float:
    """A count of modes, which weights can make fractional."""
    return float(text) if _DECIMAL.fullmatch(text) else count(option, text)


def number(option: str, text: str) -> float:
    """
    >>> [number("--size", text) for text in ("2.5e-3", "2^10")]
    [0.0025, 1024.0]
    """
    try:
        return float(weight(option, text.strip().lower()))
    except (SpectralError, OverflowError):
        raise SpectralError(
            f"{option} takes one number, such as 1.2e8, not {text!r:.60}."
        ) from None


def share_or_count(option: str, text: str) -> Steps:
    """
    >>> [share_or_count("--warmup", text) for text in ("2.5%", "1e3")]
    ['2.5%', 1000]
    """
    if not text.endswith("%") and not text.startswith(("0.", ".")):
        return count(option, text)
    share_of(option, text)  # so that a refusal names the option
    return text


def batch_size(text: str, steps: int) -> int | list[tuple[int, int]]:
    """One size, or SIZE:STEPS stages.

    >>> batch_size("8:25%,64:75%", 10)
    [(8, 3), (64, 7)]
    """
    if ":" not in text:
        return count("--batch-size", text)
    stages = [stage.strip().split(":") for stage in text.split(",")]
    if any(len(stage) != 2 for stage in stages):
        raise SpectralError(
            "--batch-size takes a count or SIZE:STEPS pairs, as in 8:100,64:900 or 8:10%,64:90%."
        )
    name, sizes = "a stage of --batch-size", [count("--batch-size", size) for size, _ in stages]
    lengths = stage_lengths(name, (share_or_count(name, length) for _, length in stages), steps)
    return list(zip(sizes, lengths, strict=True))


def stages(option: str, text: str, form: str) -> list[tuple[float, int]]:
    """Numbers, each with the steps for which it holds. `form` says so in a refusal.

    >>> stages("--piecewise", "0.1:1e4,0.01:50", "RATE:STEPS pairs")
    [(0.1, 10000), (0.01, 50)]
    """
    try:
        pairs = [stage.split(":") for stage in text.split(",")]
        numbers = [(float(number), length) for number, length in pairs]
    except ValueError:
        raise SpectralError(f"{option} takes {form}.") from None
    return [(number, count("a stage's steps", length)) for number, length in numbers]


def counts(option: str, text: str, factor: int = 2) -> list[int]:
    """A list with commas, whose items may be ranges that grow by `factor`.

    >>> counts("--steps", "5,2^4..2^6")
    [5, 16, 32, 64]
    """
    items = [item.strip() for item in text.split(",")]
    if any(re.match(r"0\d", item) for item in items):
        raise SpectralError(f"In {option} commas separate counts. Write a million as 1e6.")
    result = []
    for item in items:
        first, dots, last = item.partition("..")
        result += (
            doublings(count(option, first), count(option, last), factor)
            if dots
            else [count(option, item)]
        )
    return result
