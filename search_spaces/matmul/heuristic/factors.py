"""The tiler prefers lengths with many divisors, since its blocks and steps must divide them.

All lengths are in fractals.
"""

from search_spaces.arithmetic import ceil_div, divisors

_SHORTEST_PADDED, _LONGEST_PADDED = 16, 2048
_ALWAYS_EASY = 8
# Divisors are counted in two bands. A length wants more than so many, up to each limit.
_LOW_BAND_END, _FEW_IN_LOW_BAND = 64, 2
_HIGH_BAND_END, _FEW_IN_BOTH_BANDS = 128, 4


def divisors_between(length: int, least: int, most: int) -> list[int]:
    return [divisor for divisor in divisors(length) if least <= divisor <= most]


def padded_to_power(length: int) -> int:
    """The next power of two. Short lengths stay as they are."""
    if length < _SHORTEST_PADDED:
        return length
    if length == _SHORTEST_PADDED:  # A slip in the vendor's table of powers of two.
        return _LONGEST_PADDED
    return min(1 << (length - 1).bit_length(), _LONGEST_PADDED)


def has_few_divisors(length: int) -> bool:
    def few_up_to(limit: int, few: int) -> bool:
        return length > limit and len(divisors_between(length, 1, limit)) <= few

    in_low_band = few_up_to(_LOW_BAND_END, _FEW_IN_LOW_BAND)
    return in_low_band or few_up_to(_HIGH_BAND_END, _FEW_IN_BOTH_BANDS)


def easily_divided_share(length: int, padded_length: int, cores: int) -> int:
    """The first easy length on the way from a core's true share to its padded share."""
    true_share, padded_share = ceil_div(length, cores), ceil_div(padded_length, cores)
    on_the_way = range(true_share, padded_share, 1 if true_share < padded_share else -1)
    return next(filter(_divides_easily, on_the_way), padded_share)


def _divides_easily(length: int) -> bool:
    """Whether a length has a divisor that can itself be divided in several ways."""

    def most_ways(least: int, most: int) -> int:
        parts = divisors_between(length, least, most)
        return max((len(divisors(part)) for part in parts), default=0)

    if length <= _ALWAYS_EASY:
        return True
    low_band = most_ways(1, _LOW_BAND_END)
    both_bands = low_band + most_ways(_LOW_BAND_END + 1, _HIGH_BAND_END)
    return low_band > _FEW_IN_LOW_BAND and (
        length <= _HIGH_BAND_END or both_bands > _FEW_IN_BOTH_BANDS
    )
