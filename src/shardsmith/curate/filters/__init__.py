"""One module for each filter. Its `apply` drops or edits the texts of a `Sieve`."""
