"""Answering "which tiling?" from what the repository holds. Nothing here searches or writes."""
