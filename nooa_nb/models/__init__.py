"""Model names, senders and replies."""
