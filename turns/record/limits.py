"""The limits on what comes in. Each lies well above real traffic. docs/reference.md lists them."""

MB = 2**20

# Of one request
HEAD_BYTES = 64 * 2**10
BODY_BYTES = 5 * MB // 2
FILE_BODY_BYTES = 64 * MB  # on the routes that take files; also once decompressed
LARGE_BODY_BYTES = 8 * MB  # of those over this, a server takes one at a time
READING_BYTES = 512 * MB  # of memory, to read a body of records
LARGE_READING_BYTES = 2048 * MB  # real records take up to some 20 times their size
CALL_VALUES = 20_000  # in the JSON of an A2A or MCP call
FILES = 500
REFUSED_RECORDS = 100_000

# Of one server process
REQUESTS_A_SECOND = 2000  # from one address
REQUESTS_AT_ONCE = 1000
FILE_BODIES_AT_ONCE = 4  # more would only hold memory while they wait for the same lock
HELD_BYTES = 512 * MB  # of all the bodies under way
SMALL_BODIES_AT_ONCE = 16  # besides those
DECODED_TIMES = 32  # what a body counts for once it is whole, if it is no file
STRANGERS_BYTES = 64 * MB  # with this much held, only known senders may add to it
SIGN_IN_BYTES = 4 * 2**10  # but anybody may add so little, or nobody could become known

# Of sockets
SOCKETS = 800  # of one server process
SOCKET_MESSAGE_BYTES = 16 * 2**10  # from a client
SOCKET_MESSAGES_WAITING = 100
SOCKET_PARTS_AT_ONCE = 16

# Of records, however they come
DOCUMENT_BYTES = 256 * MB
PARTS = 500_000  # lines, arrays, objects or spans of one document, whatever its size
BYTES_PER_PART = 16  # for each part beyond those
NESTING = 100
EVENTS_PER_TURN = 250_000


def megabytes(size: int) -> str:
    return f"{size / MB:g} MB"
