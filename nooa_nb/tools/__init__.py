"""Tools: files, built-in ones, MCP, skills and memory."""
