"""The public leaderboard: built from allowed fields, and scanned before any of it is written."""
