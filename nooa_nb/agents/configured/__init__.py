"""Agents made of a prompt, a model and tools, in Python or in YAML."""
