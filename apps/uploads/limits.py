"""Imports nothing, because the reader process uses it without Django."""

MAX_FILE_BYTES = 50 << 20
MAX_FILES_IN_MESSAGE = 20
MAX_FILES_IN_SESSION = 200
BYTES_PER_HOUR = 512 << 20
# What a file counts as if it needs the reader process, which bounds the number of those in an hour.
LEAST_COUNTED_BYTES = 256 << 10
# Its sender waits, behind a proxy that gives up after a minute.
READER_SECONDS = 50
PDF_TABLE_SECONDS = 10
READERS_AT_ONCE = 4
# Plain text up to this size needs no process of its own.
QUICK_TEXT_BYTES = 64 << 10

MAX_PIXELS = 250_000_000
# A model's copy of an image. Anthropic takes no longer side once a request has over 20.
PICTURE_SIDE = 2000
PICTURE_BYTES = 700_000
# Of all images and PDFs in one request, tools' too. Anthropic takes the least: 32 MB of base64, 100 pages, 100 images.
REQUEST_BYTES = 20_000_000
REQUEST_PAGES = 100
