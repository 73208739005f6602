"""What a result holds, and how it is saved, resumed, opened and exported."""
