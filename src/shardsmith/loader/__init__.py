"""Train from an output folder: random access to its rows, a sampler and collators. Torch is optional."""
