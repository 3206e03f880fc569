"""The derivative of the final risk in the rates."""
