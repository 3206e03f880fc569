"""Numbers as people type them in a box, and as the page writes them. Nothing is evaluated."""

import math
import re
from contextlib import suppress
from fractions import Fraction

from spectral import SpectralError

_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_NUMBER = re.compile(rf"(1-|[-+]?)(?:({_DECIMAL})|([1-9]\d{{0,8}})\^([-+]?\d{{1,3}}))")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_LARGEST = 10**100
"""A risk holds squares and products of the settings, which must all fit in floats."""
_LEAST_DECIMAL_GAP = Fraction(1, 10**4)


def exact(text: str) -> Fraction:
    """
    >>> [str(exact(text)) for text in ("2.5", "1e-3", "2^20", "10 ** -2", "1 − 1e-3")]
    ['5/2', '1/1000', '1048576', '1/100', '999/1000']
    """
    plain = text.lower().replace("−", "-").replace("**", "^").replace("_", "")
    if not (parts := _NUMBER.fullmatch(re.sub(r" *([-^]) *", r"\1", plain))):
        raise SpectralError("must be a number such as 0.5, 1e-3, 2^20 or 1-1e-12")
    lead, decimal, base, power = parts.groups()
    size = Fraction(decimal) if decimal else Fraction(base) ** int(power)
    if size and max(size, 1 / size) > _LARGEST:
        raise SpectralError("must be 0, or from 1e-100 to 1e100 in size")
    return {"1-": 1 - size, "-": -size}.get(lead, size)


def real(text: str) -> float:
    return float(exact(text))


def whole(text: str) -> int:
    with suppress(SpectralError):
        number = exact(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
        if number.denominator == 1:
            return int(number)
    raise SpectralError("must be a whole number such as 1000, 1e6 or 2^20, up to 1e100")


def dimension(text: str) -> float:
    return math.inf if text.lower() in ("inf", "infinity", "∞") else whole(text)


def count_or_share(text: str) -> int | str:
    """
    >>> [count_or_share(text) for text in ("2^10", "5 %", "0.07")]
    [1024, '5%', '7%']
    """
    with suppress(SpectralError):
        if text.endswith("%"):
            return f"{written(real(text[:-1].strip()))}%"
        with suppress(SpectralError):
            return whole(text)
        if 0 < (share := exact(text)) < 1:
            return f"{written(float(100 * share))}%"
    raise SpectralError("must be a number of steps such as 1000, or a share such as 5%")


def is_near_one(momentum: Fraction) -> bool:
    """Whether it goes by its gap, of which a float would lose too many digits."""
    return 0 < 1 - momentum < _LEAST_DECIMAL_GAP


def written(number: float | Fraction) -> str:
    """With every digit of its float, as the boxes read it.

    >>> [written(x) for x in (2.0, 1e-05, 1024, 2**64, 10**6, exact("0.9"), exact("0.999999"))]
    ['2', '1e-05', '1024', '2^64', '10^6', '0.9', '1-1e-06']
    """
    if isinstance(number, Fraction):
        return f"1-{written(float(1 - number))}" if is_near_one(number) else written(float(number))
    if isinstance(number, int) and number > 10**4:
        for base in (2, 10):
            if base ** (power := round(math.log(number, base))) == number:
                return f"{base}^{power}"
    return repr(number).removesuffix(".0")
