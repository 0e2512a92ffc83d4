"""Makes random, well-typed cases."""
