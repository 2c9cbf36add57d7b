"""Learning normal running: scales, residuals, principal components and limits."""
