"""The HTTP server: its routes, who may call them, its pages, and the command that starts it."""
