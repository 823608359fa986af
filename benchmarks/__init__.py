"""The race against other libraries (`race`) and the asv suite (`suite`)."""
