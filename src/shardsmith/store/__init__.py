"""Every on-disk format: the cache, and the output folder. The stages meet here, and not in each other."""
