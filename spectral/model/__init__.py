"""What a calculation is about: problems, schedules and methods. Frozen, checked when made."""
