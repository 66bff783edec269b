"""How often a method is right: cases, scorers and reports."""
