"""From a launch of one of CANN's operators to a workload line."""

import re
from collections.abc import Callable

from autotune.workload.census import NO_TUNER, UntunableError
from autotune.workload.launches.convolutions import forward, gradient, transposed
from autotune.workload.launches.products import product
from autotune.workload.launches.tensors import Launch
from autotune.workload.launches.vectors import sequence, transpose
from autotune.workload.options import ReadOptions
from autotune.workload.spellings import squashed
from search_spaces.fields import Record


def reader_of(kind: str, options: ReadOptions) -> Callable[[Launch], Record]:
    readers: dict[str, Callable[[Launch], Record]] = {
        r"matmul(v[23])?|gemm": lambda launch: product(launch, options.matmul_op),
        r"conv2d(v2)?|extendconv2d": forward,
        r"conv[23]dbackpropinput(v2|d)?": gradient,
        r"conv[23]dtranspose(v2|d)?|extendconvtranspose": transposed,
        r"transposed?": transpose,
        r"range": sequence,
    }
    for pattern, reader in readers.items():
        if re.fullmatch(pattern, squashed(kind)):
            return reader
    raise UntunableError(NO_TUNER)
