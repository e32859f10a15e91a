"""The model family, its derivatives and its integration."""
