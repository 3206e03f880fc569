"""The proof search behind `decide`. `search.py` is its loop, and `goals.py` says what is proved."""
