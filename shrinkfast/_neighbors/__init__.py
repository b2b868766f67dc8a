"""Exact nearest neighbours: the tree, the regressor, and the choice of k."""

from .._base.storage import stand_in_for

stand_in_for(f"{__name__}.regressor")
