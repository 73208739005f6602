"""The numerical estimates behind the analyses."""
