"""What a build or a run leaves behind, and its versioned formats."""
