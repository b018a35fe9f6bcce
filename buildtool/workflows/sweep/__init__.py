"""The steps of `bench`: prepare the cells, time them, and relate their figures."""
