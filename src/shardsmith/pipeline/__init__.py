"""What the workflow needs to know before and between jobs."""
