"""Conversations to ids, with a flag on each id that is trained."""
