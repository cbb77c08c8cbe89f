"""One scene to one plain `Analysis`. No library is touched, so any worker can do it."""
