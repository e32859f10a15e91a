"""The Flight type, and one reader or writer a format."""
