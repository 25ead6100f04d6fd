"""The MCP endpoint: Streamable HTTP for handshake-era and 2026-07-28 clients, with no state between requests.

The SDK supplies the protocol's rules. Its server is not used, because it costs more per call than the whole gateway.
"""
