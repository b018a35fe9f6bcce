"""SDK parts: what can be had (`catalog`), where each comes from (`resolve`), and one tree that
holds them all (`provide`)."""
