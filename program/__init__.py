"""The frozen IR, operator specs, the NumPy evaluator and the printer."""
