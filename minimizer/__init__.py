"""Shrinks a failure and writes its report."""
