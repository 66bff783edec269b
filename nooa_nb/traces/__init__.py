"""Spans as data: their files, their exporters, and the index that the browser reads."""
