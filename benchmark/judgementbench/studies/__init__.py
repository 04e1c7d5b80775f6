"""Putting entries to work beyond the leaderboard: ranking new items, audits, and registered studies."""
