"""Running generated code in a namespace."""
