"""Views of what the gateway would do: the tool square, an agent's assembly, and explain.

They read the gateway's own snapshot and use its own checks, so they cannot disagree with it.
"""
