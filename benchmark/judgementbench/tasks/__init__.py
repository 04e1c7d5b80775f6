"""Imports, generates, edits, lists and exports tasks."""
