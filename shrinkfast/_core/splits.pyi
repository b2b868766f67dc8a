"""Used only from Cython: see the .pxd."""
