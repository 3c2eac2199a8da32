"""The nine kernels of Transpose, each with its choice, rules, candidates and record."""

from typing import Any

from search_spaces.transpose.templates.base import Template
from search_spaces.transpose.templates.big_dim import BIG_DIM
from search_spaces.transpose.templates.cut import CUT_ONCE, CUT_TWICE
from search_spaces.transpose.templates.gather import GATHER
from search_spaces.transpose.templates.n_last import N_LAST
from search_spaces.transpose.templates.small_shape import SMALL_SHAPE
from search_spaces.transpose.templates.tensor_move import TENSOR_MOVE
from search_spaces.transpose.templates.vconv import VCONV
from search_spaces.transpose.templates.vconv_021 import VCONV_021

TEMPLATES: dict[str, Template[Any]] = {
    template.name: template
    for template in (
        TENSOR_MOVE,
        SMALL_SHAPE,
        CUT_ONCE,
        CUT_TWICE,
        N_LAST,
        BIG_DIM,
        GATHER,
        VCONV,
        VCONV_021,
    )
}
