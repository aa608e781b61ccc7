"""Filters, near-duplicates and decontamination: which documents to drop, and why."""
