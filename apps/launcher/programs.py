"""The programs that the launcher downloads."""

from apps.core.bundles import Bundle

SERVERS = Bundle("servers", "PostgreSQL 18, pgvector and Valkey 9", ("postgresql=18", "pgvector", "valkey-server=9"))
LLAMA = Bundle("llama", "llama.cpp", ("llama.cpp",))
