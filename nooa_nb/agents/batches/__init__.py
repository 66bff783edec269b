"""One method over many rows, such that no result that was paid for is lost."""
