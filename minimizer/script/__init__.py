"""Reduces a failing script as Python, where there is no graph to reduce."""
