"""One module for each `shardsmith` command."""
