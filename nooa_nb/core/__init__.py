"""The loop, its events and its protocols."""
