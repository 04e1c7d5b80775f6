"""Reads users' tables as people really save them, and writes them back."""
