"""Vision-language models: pictures and text to vectors on one scale."""
