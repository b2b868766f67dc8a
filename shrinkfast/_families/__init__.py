"""What each loss makes of y: how it is read, its objective, its deviance, and the mean that a predictor gives."""
