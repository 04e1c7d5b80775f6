"""Ranking items that have no gold."""
