"""The sizes past which input is refused. docs/formats.md lists them."""

MOST_BYTES = 1 << 30  # of a file's text; offsets into it then fit 32 bits
FREE_EXPANSION = 1 << 28  # what any compressed file may expand to
MOST_EXPANSION = 200  # beyond that, as a multiple of its own size
MOST_VARIABLES = 10**7
MOST_STATES = 10**8  # over all variables
MOST_IMPLIED_ENTRIES = 5 * 10**7  # table entries that a file, or a conversion, implies without listing them
MOST_NESTING = 200  # of XML elements
