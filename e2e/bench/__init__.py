"""Measures Hotplate beside Heat and the bare API, on the lab. `make bench` runs it."""
