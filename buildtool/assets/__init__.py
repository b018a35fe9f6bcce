"""A project's pinned data files: fetched or made on first use, and kept in the store."""
