"""Records where the hours went."""
