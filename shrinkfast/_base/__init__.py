"""What every estimator shares: parameters, input checks, threads, storage."""
