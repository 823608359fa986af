"""The command line, the peers and the reference. The library itself imports none of this."""
