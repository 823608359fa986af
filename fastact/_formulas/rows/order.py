"""The one order in which a row is summed, whatever its layout, the backend or the thread count.

1. The row is cut into pieces of PIECE entries. The last takes the rest, and is between half and
   one and a half times as long.
2. A piece is cut into blocks of L entries, and entry i of a block goes to lane i. L is 1 for a row
   that fills less than SHORT_ROW_BYTES in the working type, and otherwise fills LANE_BYTES.
3. The lanes take GROUP blocks at once. What is left over after the last whole group is taken
   first, as a group that is filled up with zeros. In that, the entries after the last whole block
   go to the highest lanes of the last block.
4. The lanes are folded by halves: lane i takes in lane i + L/2, and so on.
5. The pieces are merged from first to last.

A piece whose frame is found by trial is summed again at most RETRIES times.
"""

PIECE = 8192
SHORT_ROW_BYTES = 768
LANE_BYTES = 64
GROUP = 4
RETRIES = 8
