"""Seeing what generated code changed in a namespace, and taking it back."""
