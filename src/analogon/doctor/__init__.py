"""Whether every path works, and how fast, on this machine's device."""
