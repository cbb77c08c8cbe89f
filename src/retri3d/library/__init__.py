"""Store, index and rank analysed scenes."""
