"""The command line. Only this package knows of click and rich."""
