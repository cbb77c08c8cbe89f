"""The four NeRFs of the few-shot study."""
