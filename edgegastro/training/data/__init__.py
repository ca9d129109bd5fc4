"""Training data: splits, augmentation and batches."""
