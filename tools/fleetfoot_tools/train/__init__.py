"""Training and recalibrating the learned models."""
