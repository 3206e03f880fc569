"""Numbers beyond float64: floats with error bounds, double-doubles and balls."""
