"""Drives Hotplate from outside, as its users do. The fixtures are listed in plugin.py."""

from .waiting import eventually

__all__ = ["eventually"]
