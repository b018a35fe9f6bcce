"""What is wanted: the manifest, profiles and settings. Nothing here decides anything."""
