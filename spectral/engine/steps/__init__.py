"""Modes whose noise ties them together, one step at a time."""
