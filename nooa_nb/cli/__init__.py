"""The `nooa-nb` command."""
