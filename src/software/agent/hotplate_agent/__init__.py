"""Runs software deployments inside a server. Python 3.6 or later, and its standard library only."""
