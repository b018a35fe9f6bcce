"""The steps of each command, in order. They return data, and they are the Python API."""
