"""Exact nearest neighbours: an index for each kind of data, and the models that query one."""

from .._base.storage import stand_in_for

stand_in_for(f"{__name__}.regressor")
