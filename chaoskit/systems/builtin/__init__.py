"""The systems that come with the package, each like a page of a mechanics book."""
