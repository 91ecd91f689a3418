"""The registry of methods. To add one, write its file and list it here."""

from veilgrid.core.errors import VeilgridError
from veilgrid.core.methods.adaptive_grid import AdaptiveGrid
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.dawa import Dawa
from veilgrid.core.methods.hb import HB
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.privtree import PrivTree
from veilgrid.core.methods.quad_opt import QuadOpt
from veilgrid.core.methods.smoothed_grid import SmoothedGrid
from veilgrid.core.methods.unbalanced_quadtree import UnbalancedQuadtree
from veilgrid.core.methods.uniform_grid import UniformGrid
from veilgrid.core.methods.veilgrid import ForecastAlone, Predicted, Veilgrid

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Veilgrid,
        Paper,
        UniformGrid,
        AdaptiveGrid,
        QuadOpt,
        UnbalancedQuadtree,
        PrivTree,
        HB,
        Dawa,
        Predicted,
        ForecastAlone,
        SmoothedGrid,
    )
}


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise VeilgridError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]
