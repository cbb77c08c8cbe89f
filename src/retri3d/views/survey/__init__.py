"""The survey: propose cameras from the geometry, judge them by cheap probes, and keep those that see the most."""
