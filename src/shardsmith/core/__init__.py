"""Arrays, texts, hashes, seeded draws and errors. Nothing here knows of a config or a cache."""
