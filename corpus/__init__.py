"""Stores campaigns and their findings."""
