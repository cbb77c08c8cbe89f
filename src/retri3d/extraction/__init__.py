"""From a text to the Gaussians that it names."""
