"""Tools for a conjecture of your own: a search for its worst case, and a proof."""
