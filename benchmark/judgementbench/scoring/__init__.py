"""Turns replies and gold into scores, leaderboards and findings. All of it is derived, so it costs no call."""
