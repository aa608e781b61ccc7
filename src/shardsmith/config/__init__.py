"""The config: its keys, types, defaults and descriptions, and how it is read."""
