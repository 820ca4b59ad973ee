"""The operator's console: one page, and the HTTP and WebSocket API that it uses."""
