"""A first draft of the code for an English task on a pandas table, for a small model to follow.

The task is split into words, which are linked to the table's columns and values. Each likely
reading is rewritten by rules into code, and the one that leaves least unexplained is the draft.
"""
