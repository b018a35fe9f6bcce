"""From a failed step's output to what the user needs to read."""
