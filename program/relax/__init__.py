"""Prints programs as TVMScript, and takes them through configs with Relax's API."""
