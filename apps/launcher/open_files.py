"""Each socket and each model stream is an open file, and most shells allow a process only 256 or 1,024."""

import resource

# The most that macOS grants everywhere.
WANTED = 10_240


def allow_many() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < WANTED:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(WANTED, hard) if hard > 0 else WANTED, hard))
