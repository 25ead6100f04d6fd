"""Helpers around PostgreSQL and the ORM."""
