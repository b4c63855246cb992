"""A trained model, and batches of samples from it."""
