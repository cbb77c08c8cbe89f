"""Find, open and render scenes."""
