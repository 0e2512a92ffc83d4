"""Judges outcomes and signs failures."""
