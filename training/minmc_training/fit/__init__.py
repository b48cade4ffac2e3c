"""From a problem to a fitted space: the labelled sample, least squares, and their checkpoints."""
