"""For each kind of network: how batches are sampled, the loss, and the validation metrics."""
