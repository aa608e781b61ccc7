"""Objects in buckets, on the Hub and on the web. A config with no URL imports none of these modules."""
