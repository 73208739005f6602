"""Pictures of results. Everything here reads Datasets alone."""
