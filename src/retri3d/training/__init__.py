"""From a capture to a scene file that stands alone."""
