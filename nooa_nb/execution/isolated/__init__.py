"""Running generated code in another Jupyter kernel."""
