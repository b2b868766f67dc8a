"""Linear models: problem set-up, solution paths, and one file for each model family."""
