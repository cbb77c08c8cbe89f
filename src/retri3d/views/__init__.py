"""Where to point the camera."""
