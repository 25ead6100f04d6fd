"""Imports nothing, because the reader process uses it without Django."""

SUFFIXES = (".md", ".markdown", ".txt", ".text", ".html", ".htm", ".pdf", ".docx")
MAX_FILE_BYTES = 50 << 20
MAX_TEXT_BYTES = 10 << 20
MAX_QUERY_CHARACTERS = 1000
READER_SECONDS = 300
READER_MEMORY_BYTES = 2 << 30
# Bytes of UTF-8 track tokens far better than characters do: a token is about four of them in English and in Chinese.
PASSAGE_BYTES = 1000
OVERLAP_BYTES = 150
