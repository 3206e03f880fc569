"""Long smooth stretches in O(log T): a stepper, its error estimates and a controller."""
