"""The little of CUDA that the runtime needs, through the driver API."""
