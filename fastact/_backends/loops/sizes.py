"""The lengths that the loops and those who allocate their scratch memory agree on."""

#: The entries that a loop works on at a time, which stay in the first-level cache.
CHUNK = 512
#: At least as many elements as `mapped` takes at a time, on any machine.
MOST_LANES = 64
#: The elements that `folded` and `fill` take at a time. It decides the bits of a sum.
FOLD = 16
#: The distance between arrays of a chunk's length, with room for whole vectors and alignment.
SPAN = CHUNK + MOST_LANES + 16
#: A longer row is scanned in pieces of this length, side by side. It decides the result's bits.
#: A power of two would put all the pieces in the same sets of the cache.
PIECE = 120
#: The numbers that the scan keeps for each lane.
LINES = 13
#: The most bins in the sampler's histogram.
BINS = 2048
