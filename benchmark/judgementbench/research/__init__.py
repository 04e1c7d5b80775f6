"""Research beyond the leaderboard: audits of bias, diagnostics, plans for more data, and registered studies."""
