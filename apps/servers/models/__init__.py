from apps.servers.models.oauth import OAuthEntry
from apps.servers.models.server import McpServer
from apps.servers.models.sighting import Sighting
from apps.servers.models.tool import Tool

__all__ = ["McpServer", "OAuthEntry", "Sighting", "Tool"]
