"""Stages of K equal steps in O(log K), and single steps, for independent modes."""
