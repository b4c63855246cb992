"""The entry points. Nothing here imports torch, so help and config errors come at once."""
