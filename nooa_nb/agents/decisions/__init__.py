"""Closed questions: a choice, a yes or no, or a score, with how likely each option is."""
