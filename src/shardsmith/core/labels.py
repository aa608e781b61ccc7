"""What can become of a document, stored as one byte each."""

# The order is the rank: where one text falls in two partitions, the later one keeps it.
PARTITIONS = ("train", "valid", "test")
SPLIT_NAMES = {"train": "train", "valid": "validation", "test": "test"}  # what `datasets` calls them
LABELS = (*PARTITIONS, "duplicate", "leak", "contaminated")
TRAIN, VALID, TEST, DUPLICATE, LEAK, CONTAMINATED = range(len(LABELS))
NOT_IN_MIX = "not_in_mix"  # why a training document that `mix` gives no copy is dropped
