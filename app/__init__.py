"""The ways in: HTTP routes, the console, the command line and the sandbox."""

__version__ = "0.3.0"
