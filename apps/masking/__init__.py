"""Finds credentials and personal data in what tools say, and puts markers in their place."""
