"""A first draft of the code for an English task on a pandas table, for a small model to follow."""
