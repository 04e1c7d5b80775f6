"""Talks to models: live, in batches, through files of calls, or simulated.

Importing inspect-ai takes seconds, so the modules that do are imported only where they are needed.
"""
