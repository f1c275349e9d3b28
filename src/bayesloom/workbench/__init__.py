"""The browser workbench and its HTTP API."""
