"""Facts about this machine. Nothing here decides anything."""
