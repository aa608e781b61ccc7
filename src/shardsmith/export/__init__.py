"""The `export` stage: the published data set, in the layouts of other trainers."""
