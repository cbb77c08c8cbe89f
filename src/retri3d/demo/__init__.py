"""Scenes built in code, for the demo and the tests."""
