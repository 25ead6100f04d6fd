"""Confines the programs that Interlock starts for others: stdio servers and tasks."""
