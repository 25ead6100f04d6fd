"""Tells the secrets in a server's settings from the rest. Pure functions of text, which migrations use too."""
