"""Benchmarks of shrinkfast against its peers; see README.md in this folder."""
