"""Cross-validation: folds, error curves and the search over a path."""
