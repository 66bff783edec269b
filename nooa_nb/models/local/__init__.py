"""The `local` route: a small model on this machine, and the help that it needs."""
