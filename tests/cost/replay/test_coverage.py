import numpy as np
import pytest

from cost.replay.coverage import Coverage
from cost.replay.errors import KernelFaultError
from cost.replay.run import compare

LEFT = range(4), range(3)
CASES = {
    "gap": ((range(3), range(3, 6)), r"\[3, 3\] is never written"),
    "overlap": ((range(4), range(2, 6)), r"\[0, 2\] is written 2 times"),
    "beyond": ((range(4), range(3, 7)), r"\[0, 6\] is written, outside"),
}


@pytest.mark.parametrize(("box", "expected"), CASES.values(), ids=CASES)
def test_the_first_faulty_element_is_named(box, expected):
    coverage = Coverage((4, 6))
    coverage.write(*LEFT)
    coverage.write(*box)
    with pytest.raises(KernelFaultError, match=expected):
        coverage.check()


def test_a_wrong_value_is_named():
    with pytest.raises(KernelFaultError, match=r"output \[1\] is 5 and should be 2"):
        compare(np.array([1.0, 5.0]), np.array([1.0, 2.0]))
