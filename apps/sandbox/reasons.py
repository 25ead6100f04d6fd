"""The sentences about what a sandbox enforces, and about why it refused or stopped a program."""

from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    # A start that is refused.
    SANDBOX_UNAVAILABLE = gettext_noop(
        "This machine cannot confine a program: that takes Linux, with user namespaces or with Landlock (5.19 or "
        "later). A superuser can turn the sandbox off for it, which gives it all of Interlock's own access."
    )
    SANDBOX_CANNOT_LIMIT_HOSTS = gettext_noop(
        "This machine cannot limit a program to certain hosts, because bubblewrap is missing or cannot run here. "
        "Install it, allow user namespaces and restart Interlock, or have a superuser empty or remove the sandbox's "
        "list of hosts."
    )
    SANDBOX_FAILED = gettext_noop("The sandbox could not be set up.")

    # A program that was stopped.
    SANDBOX_OUT_OF_MEMORY = gettext_noop("The sandbox stopped it for using more than %(size)d MiB of memory.")
    SANDBOX_OUT_OF_PROCESSES = gettext_noop(
        "The sandbox stopped it for running more than %(processes)d processes or %(threads)d threads."
    )

    # What is enforced.
    SANDBOX_GUARDS_INTERLOCK = gettext_noop(
        "It cannot read Interlock's home or credentials, change its code, or signal or inspect its processes."
    )
    SANDBOX_NARROWS_FILES = gettext_noop("It reaches only the named paths, the system's files and its own cache.")
    SANDBOX_NARROWS_HOSTS = gettext_noop("It reaches only the named hosts.")
    SANDBOX_HAS_NO_NETWORK = gettext_noop("It has no network.")

    # What is not.
    SANDBOX_IS_OFF = gettext_noop("The sandbox is off. It can do all that Interlock can, and read its secret key.")
    SANDBOX_LEAVES_FILES = gettext_noop("It can read and change the other files of Interlock's account.")
    SANDBOX_LEAVES_NETWORK = gettext_noop("It can reach any host.")
    SANDBOX_LEAVES_ROOT = gettext_noop(
        "It runs as root without root's privileges, and so can still use whatever root owns, such as Docker's socket."
    )
    SANDBOX_LEAVES_METADATA = gettext_noop(
        "It can see the names of hidden files and the arguments of other processes, and change the permissions of "
        "the account's files, Interlock's own included, which can stop Interlock."
    )
    SANDBOX_LEAVES_SOCKETS = gettext_noop("It can connect to any Unix socket that Interlock's account can.")
