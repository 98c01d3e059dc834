"""The ways in: HTTP routes, the console, the command line and the sandbox."""
