"""The trace store and its exporters."""
