"""Magics, rendering and widgets."""
