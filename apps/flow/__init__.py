"""Where a call's targets came from: a conversation's trail, and what it says against a call."""
