"""The static leaderboard: plain data in, a folder of pages out."""
