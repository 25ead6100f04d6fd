"""The files that people attach to a message: how they are read, shown to a model and searched."""
