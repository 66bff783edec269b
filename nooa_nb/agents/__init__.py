"""Agents, their methods and strategies."""
