"""What a worker does with a turn that it has claimed."""
