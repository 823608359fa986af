"""fastact against other libraries and against its own speed targets."""
