"""Raw text in, training-ready token shards out."""
