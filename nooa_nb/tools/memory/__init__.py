"""Long-term memory: facts that outlast a conversation, found again by meaning and by keyword."""
