"""An agent's tools over REST: the list of them, and a call."""
