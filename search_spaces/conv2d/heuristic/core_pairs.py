"""The ways in which the basic-block path offers to share cores between two axes."""

from collections.abc import Iterable, Iterator
from math import gcd, sqrt

from search_spaces.arithmetic import divisors

Pair = tuple[int, int]

# libstdc++ grows a hash set to these bucket counts as it fills.
_BUCKET_COUNTS = (13, 29, 59, 127, 257, 541)


def offered_pairs(cores: int, blocks: Pair, squares: tuple[float, float]) -> Iterator[Pair]:
    """Splits of the cores over two block counts, near the roots of two ideal squared shares."""
    first, second = blocks

    def near(share: float) -> Iterator[Pair]:
        above = [dim for dim in divisors(cores) if dim > share]
        not_below = [dim for dim in divisors(cores) if dim >= share]
        for dim in above[:1] + not_below[:1]:
            used = min(dim, first)
            if cores // used <= second:
                yield used, cores // used

    for square in squares:
        yield from near(int(sqrt(square)))
    first_gcd, second_gcd = gcd(cores, first), gcd(cores, second)
    yield first_gcd, min(second, cores // first_gcd)
    yield min(first, cores // second_gcd), second_gcd
    if first_gcd == 1:
        yield min(first, cores), cores // min(first, cores)
    if second_gcd == 1:
        yield cores // min(second, cores), min(second, cores)
    if cores in (first_gcd, second_gcd):
        yield from near(sqrt(cores))


def balanced_pairs(cores: int, first: int, second: int) -> list[Pair]:
    squares = cores * second / first, cores * first / second
    return in_hash_set_order(offered_pairs(cores, (first, second), squares))


def in_hash_set_order(pairs: Iterable[Pair]) -> list[Pair]:
    """CANN breaks ties by the iteration order of a C++ hash set; this is that of GCC 12."""
    listed: list[Pair] = []
    bucket_counts = iter(_BUCKET_COUNTS)
    buckets = next(bucket_counts)
    for pair in dict.fromkeys(pairs):
        if len(listed) == buckets:
            buckets, earlier, listed = next(bucket_counts), listed, []
            for moved in earlier:
                _insert(listed, moved, buckets)
        _insert(listed, pair, buckets)
    return listed


def _insert(listed: list[Pair], pair: Pair, buckets: int) -> None:
    def bucket(of: Pair) -> int:
        return (of[0] ^ of[1]) % buckets

    neighbours = (index for index, other in enumerate(listed) if bucket(other) == bucket(pair))
    listed.insert(next(neighbours, 0), pair)
