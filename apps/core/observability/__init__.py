"""Logs, traces and heartbeats."""
