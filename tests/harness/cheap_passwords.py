"""A Django app for every process that the tests start. A password's real hash takes longer than most tests."""

from django.contrib.auth.hashers import PBKDF2PasswordHasher

PBKDF2PasswordHasher.iterations = 1
