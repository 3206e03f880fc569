"""Long smooth stretches in O(log T), by collocation on the difference equation."""
