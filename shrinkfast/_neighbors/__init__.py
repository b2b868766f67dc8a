"""Exact nearest neighbours: the tree, the regressor, and the choice of k."""
