"""What wraps runs, requests and tool calls."""
